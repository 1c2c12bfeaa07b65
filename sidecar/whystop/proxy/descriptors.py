"""Running out of file descriptors or socket memory, which is our own trouble and no upstream's."""

import errno
import os

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


def is_shortage(error: OSError) -> bool:
    return error.errno in _SHORTAGES


def reserve() -> int | None:
    """A descriptor that holds a place until it is closed, or None if none is left."""
    try:
        return os.open(os.devnull, os.O_RDONLY)
    except OSError:
        return None


def none_left() -> bool:
    descriptor = reserve()
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None
