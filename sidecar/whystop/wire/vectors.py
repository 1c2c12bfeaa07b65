"""Drops the numbers of long arrays from JSON as it arrives: a batch of embeddings can hold a hundred megabytes."""

_LONG = 512


def without_vectors(piece: bytes) -> bytes:
    """Valid JSON stays valid, wherever its pieces are cut."""
    return b"]".join([_shortened(part) if len(part) > _LONG else part for part in piece.split(b"]")])


def _shortened(part: bytes) -> bytes:
    """What lies between two commas, with no quote or bracket, is either items of an array or the inside of a string."""
    first_comma = part.find(b",", max(map(part.rfind, b'"[{}')) + 1)
    return part if first_comma < 0 else part[:first_comma] + part[part.rfind(b",") :]
