"""The program has the routes and CSV columns that tests/e2e/released/ lists."""

import json
import os
import re

from support.exporter import JSON, Exporter


def test_csv_columns_keep_their_places(hwtop, machine, project):
    """HWTOP_RELEASE_COLUMNS=1 adds the new columns to csv_columns.json."""
    current = {}
    for line in hwtop.print("--list-columns", "--format", "json").splitlines():
        table = json.loads(line)["table"]
        options = "--sysroot", machine.root, "--format", "csv", "--tables", table
        printed = hwtop.run("-n", 1, "-d", 0.02, *options)
        assert printed.returncode == 0, printed.stderr
        current[table] = printed.stdout.decode().splitlines()[0].split(",")

    path = project / "tests/e2e/released/csv_columns.json"
    released = json.loads(path.read_text())
    for table, columns in released.items():
        assert current[table][: len(columns)] == columns, f"a new column of {table} needs .added"
    if os.environ.get("HWTOP_RELEASE_COLUMNS"):
        path.write_text(json.dumps(current, indent=1) + "\n")
    assert json.loads(path.read_text()) == current, "run this test with HWTOP_RELEASE_COLUMNS=1"


def test_every_released_route_answers(hwtop, machine, project, cleanup):
    routes = (project / "tests/e2e/released/routes.txt").read_text().split()
    exporter = cleanup(Exporter(hwtop, "--sysroot", machine.root))
    for route in routes:
        assert exporter.ok(route, JSON).body, route
    linked = re.findall(r'href="/?([\w/]+)"', exporter.ok("/").body.decode())
    assert linked and {f"/{link}" for link in linked} <= set(routes), "add it to routes.txt"
