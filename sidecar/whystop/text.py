"""Making text from the wire safe to keep and to show."""


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, without the lone surrogates that no exporter can encode."""
    text = text[:limit]
    return text if text.isascii() else text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """One line with no control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
