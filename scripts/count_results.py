#!/usr/bin/env python3
"""Adds up a folder of JUnit reports in one line, and fails if any test did."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def main() -> int:
    reports = Path(sys.argv[1]).glob("*.xml")
    counts = Counter(
        outcome(case) for r in reports for case in ElementTree.parse(r).iter("testcase")
    )
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
