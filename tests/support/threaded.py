"""The list of the end-to-end tests that run under ThreadSanitizer."""

from pathlib import Path

LIST = Path(__file__).resolve().parent.parent / "e2e/threaded.txt"


def threaded_entries():
    """Each entry is FILE or FILE::TEST."""
    return {line for line in LIST.read_text().splitlines() if line and not line.startswith("#")}
