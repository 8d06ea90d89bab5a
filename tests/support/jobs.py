"""Running a command under hwtop, and reading its summary and report."""

import csv
import re
import sys
import textwrap

from support.workloads import PRELUDE

UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def python(script):
    return [sys.executable, "-S", "-c", PRELUDE + textwrap.dedent(script)]


def summary_of(errors):
    """Its lines by label."""
    lines = re.findall(r"^  (\S.*?)  +(.*)$", errors.decode(), re.MULTILINE)
    return dict(lines)


def size(text):
    number, unit = re.match(r"([\d.]+)([KMG]?)", text).groups()
    return float(number) * UNITS[unit]


def table(folder, name):
    (path,) = folder.glob(f"{name}_{'[0-9]' * 14}.csv")
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
