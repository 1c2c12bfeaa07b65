"""Headless Chromium, driven by the DevTools protocol over a pipe."""

import base64
import itertools
import json
import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager

from tests.rig.programs import eventually, require

_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync
    --disable-component-update --disable-dev-shm-usage --no-proxy-server --hide-scrollbars --remote-debugging-pipe"""
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_ON_DESCRIPTORS_3_AND_4 = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
_KEYS = {"Enter": (13, "\r"), "Tab": (9, ""), "ArrowDown": (40, "")}


def _first(selector):
    return f"document.querySelector({json.dumps(selector)})"


class Browser:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, itertools.count(1), b"", {}
        self.events = []
        tab = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def send(self, method, **params):
        number = next(self._ids)
        command = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            piece = self._process.stdout.read1()
            assert piece, "Chromium has exited"
            self._unread += piece
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, url, *, width=1280, height=900, scheme="light"):
        self.send("Page.navigate", url="about:blank")
        self.send("Log.clear")
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.send("Page.navigate", url=url)
        eventually(lambda: self.texts("#state") == ["Live"])

    def evaluate(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        """The text of each visible match, with its white space collapsed."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})].filter(node => node.checkVisibility())"
        return [" ".join(text.split()) for text in self.evaluate(f"{found}.map(node => node.innerText)")]

    def click(self, selector):
        """With the mouse, on the first match."""
        x, y = self.evaluate(f"""(node => {{
            node.scrollIntoView({{block: "center"}});
            const box = node.getClientRects()[0];
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})({_first(selector)})""")
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def focus(self, selector):
        self.evaluate(f"{_first(selector)}.focus()")

    def press(self, key):
        code, text = _KEYS[key]
        for kind in ("keyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, text=text)

    def type(self, selector, text):
        self.focus(selector)
        self.send("Input.insertText", text=text)

    def allow_clipboard(self):
        self.send("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])


@contextmanager
def chromium():
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [require("chromium"), *_FLAGS.split(), *as_root, _LOOPBACK_ONLY, f"--user-data-dir={profile}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*_ON_DESCRIPTORS_3_AND_4, *command], **pipes, start_new_session=True) as process:
            try:
                yield Browser(process)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
