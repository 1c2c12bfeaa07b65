"""One colour for each reason and each side, wherever it appears: warm for trouble, cool for normal ends."""

from collections.abc import Mapping

from whystop.stops.vocabulary import Reason

REASON_COLOURS: Mapping[str, str] = {
    Reason.ERROR: "#C4162A",
    Reason.CUT_OFF: "#FF7383",
    Reason.CANCELLED: "#B0A18F",
    Reason.CONTENT_FILTER: "#8F3BB8",
    Reason.REFUSAL: "#CA95E5",
    Reason.MALFORMED_CALL: "#A0522D",
    Reason.CONTEXT_LIMIT: "#FA6400",
    Reason.MAX_TOKENS: "#F2CC0C",
    Reason.UNKNOWN: "#808080",
    Reason.CONTINUATION: "#6ED0E0",
    Reason.PAUSE_TURN: "#8AB8FF",
    Reason.TOOL_USE: "#3274D9",
    Reason.STOP_SEQUENCE: "#96D98D",
    Reason.END_TURN: "#37872D",
}
SIDE_COLOURS = {
    "caller": "#FF9830",
    "quota": "#F2CC0C",
    "provider": "#C4162A",
    "network": "#8F3BB8",
    "whystop": "#A0522D",
}
COLOURS = {"reason": REASON_COLOURS, "side": SIDE_COLOURS}  # by label
