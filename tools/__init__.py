"""Commands for developing whystop. They are not part of the package."""
