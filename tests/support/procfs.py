"""Reading about a living process, whose threads and descriptors can go at any moment."""

import contextlib
import os
from pathlib import Path


def read_each(folder, read):
    """What `read` gives for each numbered entry. An entry that has gone since the listing is left out."""
    found = {}
    for entry in Path(folder).iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[int(entry.name)] = read(entry)
    return found


def thread_files(pid, name):
    """The text of this file of each thread, by thread id."""
    return read_each(f"/proc/{pid}/task", lambda task: (task / name).read_text())


def children(pid):
    return [int(child) for text in thread_files(pid, "children").values() for child in text.split()]


def descriptors(pid):
    """What each descriptor refers to, by its number."""
    return read_each(f"/proc/{pid}/fd", os.readlink)
