"""Moves bytes between client and upstream. It is handed an observer and knows no provider."""
