"""Settings, routes and addresses."""
