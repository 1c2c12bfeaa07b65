class UserError(Exception):
    """A mistake that the user can fix. The command prints its message as one line, with no traceback."""
