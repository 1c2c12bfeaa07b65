"""Records -> metrics, spans and log lines. It knows no provider, and never makes the event loop wait."""
