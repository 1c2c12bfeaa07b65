import os
import pty
import re

import pytest

from tests.rig.process import running_demo, serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted
from whystop.stops.vocabulary import Reason


def test_the_demo_opens_with_every_reason_and_says_where_to_look():
    with running_demo() as demo:
        eventually(lambda: {record["reason"] for record in demo.records()[:60]} == set(Reason))
        findings = {"in_text", "no_call", "prompt_truncated", "repetition", "bad_json", "in_json"}
        eventually(lambda: findings <= {record["detail"] for record in demo.records()[:60]})
        assert "Live page" in demo.stderr()
        assert demo.call("/openai" + CHAT, {"model": "mock-truncated"}).status == 200
        assert demo.stop() == 0, demo.stderr()
        assert "whystop: " not in demo.stderr()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_aligned_lines_in_which_wire_text_stays_text(no_color):
    screen, terminal = pty.openpty()
    env = {"NO_COLOR": no_color, "TERM": "xterm"}
    with scripted() as upstream, serve(upstream.url, stdout=terminal, env=env) as sidecar:
        for model, value in (("m", "length"), ("\x1b]0;title\x07\x1b[2Jlong\nname" * 9, "novel")):
            upstream.script = answer(response(chat_body(value)))
            sidecar.call(CHAT, {"model": model})
        text = ""
        while text.count("\n") < 2:
            text += os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    plain, colours = re.subn(r"\x1b\[\d+m", "", text)
    first, second = plain.splitlines()
    assert bool(colours) != bool(no_color)
    assert re.search(r"! max_tokens .* raw=length -> continue$", first)
    assert first.index("raw=") == second.index("raw=")
    assert second.isprintable()
