"""Makes a report, and reads its page and its timeline."""

import html.parser
import json


def report(hwtop, folder, *options, **how):
    result = hwtop.run("--report", folder, *options, **how)
    assert (result.returncode, result.stdout) == (0, b""), result.stderr
    return folder


def timeline(folder):
    (path,) = folder.glob("msprof_*.json")
    return json.loads(path.read_text())


class Page(html.parser.HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed((folder / "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data + " "
