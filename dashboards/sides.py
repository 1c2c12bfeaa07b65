"""Whose side an error is on, which says who can mend it."""

from whystop.stops.vocabulary import ErrorKind

ERRORS = "whystop_errors_total"
# The provider rejects these too, but they have a reason of their own, and so no kind.
WITH_A_KIND = 'error_kind!="none"'

QUOTA = "quota"  # the caller's, but money mends it and engineers cannot
SIDES = {
    "caller": (ErrorKind.AUTH, ErrorKind.REQUEST, ErrorKind.RATE_LIMIT),
    QUOTA: (ErrorKind.QUOTA,),
    "provider": (ErrorKind.OVERLOADED, ErrorKind.SERVER, ErrorKind.OTHER),
    "network": (ErrorKind.TIMEOUT, ErrorKind.NETWORK),
    "whystop": (ErrorKind.SIDECAR,),
}


def with_side(errors: str) -> str:
    """Adds the label `side`. A series with no `error_kind` counts prompts that are too long, which are the caller's."""
    lines = ["label_replace(" * len(SIDES), f"  {errors},"]
    for side, kinds in SIDES.items():
        pattern = "|".join(kinds) + ("|" if side == "caller" else "")
        lines.append(f'  "side", "{side}", "error_kind", "{pattern}"),')
    return "\n".join(lines).removesuffix(",")
