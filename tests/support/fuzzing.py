"""Builds and runs the libFuzzer targets in tests/fuzz. HWTOP_FUZZ_SECONDS lengthens each run."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile

import pytest

FLAGS = """-std=c17 -D_GNU_SOURCE '-DHWTOP_VERSION=""' -g -fno-sanitize-recover=all"""
SANITIZERS = "-fsanitize=fuzzer,address,undefined"
SOURCES = [
    *(f"src/{folder}/**/*.c" for folder in ("util", "model", "query", "log", "output")),
    *(f"backends/cgroup/runtimes/{name}.c" for name in ("docker_api", "metadata", "name_cache")),
    "src/source/remote_clock.c",
    "src/source/ssh/failure.c",
    "backends/common/text_limits.c",
    "backends/common/xids.c",
    "backends/accelerator/columns.c",
    *(f"backends/kernel_log/{name}.c" for name in ("patterns", "record")),
    "backends/trace/libraries.c",
    *(f"backends/trace/stacks/{name}.c" for name in ("elf_file", "elf_module", "symbols")),
    "backends/trace/stacks/python_symbols.c",
    *(f"backends/trace/stacks/{name}.c" for name in ("frame_pointer", "x86_instruction")),
    *(f"backends/common/{name}.c" for name in ("process_memory", "procfs")),
    *(f"backends/trace/python/{name}.c" for name in ("code", "frames", "interpreter", "join")),
    *(f"backends/trace/python/{name}.c" for name in ("layouts", "line_table", "threads")),
    *(f"backends/trace/stacks/{name}.c" for name in ("address_space", "stack_text", "unwind")),
]


def build_target(project, folder, target):
    """All targets link one instrumented library, which ninja keeps between tests and runs."""
    sources = [path.relative_to(project) for pattern in SOURCES for path in project.glob(pattern)]
    if subprocess.run(["pkg-config", "--exists", "libdw"]).returncode:
        if target in ("elf", "python", "unwind"):
            pytest.skip("needs the headers of libdw")
        sources = [source for source in sources if source.parts[1] != "trace"]
    lines = [
        "rule compile",
        f"  command = clang {FLAGS} {SANITIZERS} '-I{project}' '-I{project}/src'"
        " $$(pkg-config --cflags json-c) -MD -MF $out.d -c $in -o $out",
        "  depfile = $out.d",
        "rule archive",
        "  command = rm -f $out && ar rcs $out $in",
        "rule link",
        f"  command = clang {SANITIZERS} $in -ljson-c -lzstd -lz -lm -o $out",
        f"project = {project}",
        *(f"build {source}.o: compile $project/{source}" for source in sources),
        f"build {target}.o: compile $project/tests/fuzz/{target}.c",
        "build library.a: archive " + " ".join(f"{source}.o" for source in sorted(sources)),
        f"build {target}: link {target}.o library.a",
    ]
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "build.ninja").write_text("\n".join(lines) + "\n")
        subprocess.run(["ninja", "-j", str(os.cpu_count()), "-C", folder], check=True)
    return folder / target


class Fuzzer:
    def __init__(self, project, build, folder):
        if not shutil.which("clang"):
            pytest.skip("needs clang")
        self.project, self.build, self.folder = project, build, folder

    def run(self, target, seeds, reaches):
        """The run must find no fault, and must reach the named functions."""
        program = build_target(self.project, self.build / "fuzz", target)
        corpus = self.folder / "corpus"
        corpus.mkdir()
        for index, seed in enumerate(seeds):
            (corpus / f"seed-{index}").write_bytes(seed)
        options = [
            f"-max_total_time={os.environ.get('HWTOP_FUZZ_SECONDS', 5)}",
            *("-timeout=20", "-malloc_limit_mb=600", "-seed=1", "-print_coverage=1"),
            *("-verbosity=0", "-print_funcs=0", f"-artifact_prefix={self.folder}/"),
        ]
        # The targets write files for each input, which is quicker in memory.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
            command = [program, *options, corpus]
            result = subprocess.run(command, cwd=scratch, capture_output=True, errors="replace")
        assert result.returncode == 0, result.stderr.split("COVERAGE:")[0][-5000:]
        assert reaches <= set(re.findall(r"(?m)^COVERED_FUNC: .* (\w+) \S+$", result.stderr))
