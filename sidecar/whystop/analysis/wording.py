"""Figures and stops as text, so that every interface words them alike."""

from collections.abc import Collection, Sequence

import click

from whystop.stops.vocabulary import Stop
from whystop.telemetry.terminal import paint


def share(part: float, whole: float) -> str:
    """Rounding never makes a few look like none, nor most look like all."""
    if not part:
        return "0%"
    text = f"{part / whole:.1%}"
    return "100%" if part == whole else {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def dollars(amount: float) -> str:
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def headline(calls: int, choices: int, abnormal: int) -> str:
    text = counted(calls, "call") + (f" with {choices:,} choices" if choices != calls else "")
    return f"{text}, {abnormal:,} abnormal ({share(abnormal, choices)})" if abnormal else f"{text}, none abnormal"


def stop_name(stop: Stop, *, colour: bool) -> str:
    name = ", ".join(dict.fromkeys(word for word in (stop.reason, stop.detail, stop.error_kind) if word))
    return paint(name, stop) if colour else name


def columns(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """Cells must be printable, and may be coloured. The columns at `right` hold numbers."""
    widths = [max(len(click.unstyle(cell)) for cell in column) for column in zip(*rows, strict=True)]

    def padded(index: int, cell: str) -> str:
        gap = " " * (widths[index] - len(click.unstyle(cell)))
        return gap + cell if index in right else cell + gap

    return "\n".join("  ".join(padded(index, cell) for index, cell in enumerate(row)).rstrip() for row in rows)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading. Cells must be printable, and each becomes code, so that none is read as markup."""
    heading, *body = rows
    lines = [heading, ["---"] * len(heading), *([_code(cell) for cell in row] for row in body)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code(text: str) -> str:
    """Inside code only a backtick and, in a table, a bar mean anything. They are spelt out as controls are."""
    return "`{}`".format(text.replace("`", r"\x60").replace("|", r"\x7c")) if text else ""
