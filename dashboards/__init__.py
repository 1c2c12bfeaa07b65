"""Generates the Grafana dashboards and the Prometheus rules. Run `python -m dashboards` and commit what it writes.

`counting` turns counters into counts and `shares` says what is divided by what. Dashboards and rules share both.
"""
