"""A short run of the log reader's fuzzer. HWTOP_FUZZ_SECONDS makes it a long one."""

import os
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import logs

FLAGS = ["-std=c17", "-D_GNU_SOURCE", '-DHWTOP_VERSION=""', "-g", "-fno-sanitize-recover=all"]


def payloads(data):
    frames = [frame.payload for frame in logs.frames(data) if frame.kind != b"I"]
    return b"".join(struct.pack("<H", len(payload)) + payload for payload in frames[:5])


def test_the_reader_survives_the_fuzzer(project, tmp_path):
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    sources = [project / "tests/fuzz/reader.c"]
    for folder in ("util", "model", "log", "output"):
        sources += (project / "src" / folder).rglob("*.c")
    clang = ["clang", *FLAGS, "-fsanitize=fuzzer,address,undefined", f"-I{project}/src"]
    objects = [tmp_path / f"{index}.o" for index in range(len(sources))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        make = lambda source, out: subprocess.run([*clang, "-c", source, "-o", out], check=True)
        list(pool.map(make, sources, objects))
    subprocess.run([*clang, *objects, "-lzstd", "-lz", "-lm", "-o", tmp_path / "fuzz"], check=True)

    columns = [logs.column("pid"), logs.column("name", logs.TEXT), logs.column("work", logs.RATE)]
    rows = [{"pid": 1, "name": "a", "work": 5}, {"pid": 7, "work": 9}]
    tables = {"processes": [*columns, logs.column("all", logs.TOTAL, of=2)], "events": columns}
    small = logs.Writer(tables).sample(9, {"processes": rows, "events": rows}, {"processes": rows})
    seeds = [small.data, *(p.read_bytes() for p in project.glob("tests/e2e/released/*.hwtop"))]
    (tmp_path / "corpus").mkdir()
    for index, data in enumerate(seeds):
        (tmp_path / f"corpus/file-{index}").write_bytes(b"\1" + data)
        (tmp_path / f"corpus/payloads-{index}").write_bytes(b"\0" + payloads(data))

    seconds = os.environ.get("HWTOP_FUZZ_SECONDS", "8")
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-malloc_limit_mb=512", "-seed=1"]
    result = subprocess.run(
        ["./fuzz", *limits, "corpus"], cwd=tmp_path, capture_output=True, errors="replace"
    )
    assert result.returncode == 0, result.stderr[-5000:]
