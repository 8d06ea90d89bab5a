"""The lists in tests/e2e that give tests a marker: threaded.txt and together.txt."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "e2e"


def entries(marker):
    """Each entry is FILE or FILE::TEST."""
    lines = (FOLDER / f"{marker}.txt").read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}
