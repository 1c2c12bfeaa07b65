"""Generates the Grafana dashboards and the Prometheus rules. Run `python -m dashboards` and commit what it writes.

`shares` says what is divided by what, and `sides` says whose an error is. Dashboards and rules use both.
"""
