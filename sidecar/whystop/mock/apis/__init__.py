"""One module per API: its stop values by ending, and the shape of its bodies and events."""
