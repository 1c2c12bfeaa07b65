"""Running a command with a sidecar of its own."""
