"""Many records -> shares and groups."""
