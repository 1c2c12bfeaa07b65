"""The admin port: metrics, probes and the live page."""
