#!/usr/bin/env python3
"""Adds up a folder of JUnit reports in one line, and fails if any test failed.

usage: count_results.py FOLDER [KNOWN_SKIPS]

KNOWN_SKIPS is a file of "test: reason" lines. With it, any other skip counts as a failure.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element, known_skips: set[str] | None) -> str:
    if any(child.tag in ("failure", "error") for child in case):
        return "failed"
    skipped = case.find("skipped")
    if skipped is None:
        return "passed"
    name = case.get("name", "")
    reason = skipped.get("message") or "no reason given"
    # One line in the list covers all the parameters of a test.
    if known_skips is None or f"{name.partition('[')[0]}: {reason}" in known_skips:
        return "skipped"
    # When a whole file is skipped, pytest puts the cause in the text.
    cause = skipped.text if reason == "collection skipped" else reason
    print(f"Unexpected skip in {case.get('classname') or 'collection'}: {name}: {cause}")
    return "failed"


def outcomes(report: Path, known_skips: set[str] | None) -> Iterator[str]:
    try:
        cases = ElementTree.parse(report).iter("testcase")
    except ElementTree.ParseError as error:
        print(f"Cannot read {report}: {error}")
        yield "failed"
        return
    for case in cases:
        yield outcome(case, known_skips)


def main() -> int:
    known_skips = set(Path(sys.argv[2]).read_text().splitlines()) if len(sys.argv) > 2 else None
    counts: Counter[str] = Counter()
    for report in sorted(Path(sys.argv[1]).glob("*.xml")):
        counts.update(outcomes(report, known_skips))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
