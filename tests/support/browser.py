"""A headless Chromium, driven through the DevTools protocol on a pipe."""

import base64
import json
import os
import select
import subprocess

from support.program import PATIENCE, eventually


class Browser:
    def __init__(self, profile, width=1200, height=900):
        quiet = "gpu quic background-networking component-update sync".split()
        command = ["chromium", "--headless", "--no-first-run", "--remote-debugging-pipe"]
        command += [f"--disable-{name}" for name in quiet] + ["--no-sandbox"] * (os.geteuid() == 0)
        command += [f"--user-data-dir={profile}", f"--window-size={width},{height}"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread, self.calls, self.session = b"", 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def message(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 4 * PATIENCE)[0], "no answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        return json.loads(text)

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self.message()).get("id") != self.calls:
            pass
        assert "result" in answer and "exceptionDetails" not in answer["result"], answer
        return answer["result"]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"].get("value")

    def open(self, path):
        self.call("Page.navigate", url=path.as_uri())
        eventually(lambda: self.value("document.readyState + location.href") == f"complete{path.as_uri()}")

    def box(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def click(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).scrollIntoViewIfNeeded()")
        box = self.box(selector)
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def screenshot(self, **options):
        return base64.b64decode(self.call("Page.captureScreenshot", **options)["data"])

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.stdout.close()
