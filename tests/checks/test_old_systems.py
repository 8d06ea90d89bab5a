"""hwtop builds with the oldest tools that docs/building.md names, and says what it leaves out."""

import ast
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from support.conda import environment

LONG = 1800


def attempt(*command, **options):
    command = list(map(str, command))
    return subprocess.run(command, capture_output=True, text=True, timeout=LONG, **options)


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def write_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def meson_files(project):
    folders = ["backends", "bench", "packaging", "src", "tests", "themes", "ui"]
    nested = [path for folder in folders for path in (project / folder).rglob("meson.build")]
    return [project / "meson.build", *nested]


# glibc 2.17

# A call of these reaches another symbol, or none, with the headers of glibc 2.17.
RENAMED_BY_HEADERS = re.compile(r"(f|l|)stat(at)?(64)?|mknod(at)?|fcntl64|fts64_\w+")


def glibc_symbols(path, selection):
    listing = run("nm", "--dynamic", "--with-symbol-versions", selection, path)
    found = re.findall(r"(\w+)@+GLIBC_(\d+)\.(\d+)", listing)
    return [(name, (int(major), int(minor))) for name, major, minor in found]


def newer_than_glibc_2_17(project, program):
    """glibc keeps each old version of a symbol, so the oldest tells when the name first came."""
    versions = defaultdict(list)
    for library in re.findall(r"/\S+", run("ldd", program)):
        for name, version in glibc_symbols(library, "--defined-only"):
            versions[name].append(version)
    provided = re.findall(r"#define (\w+)", (project / "src/util/old_glibc.h").read_text())
    used = {name for name, _ in glibc_symbols(program, "--undefined-only")}
    assert used
    return {
        name
        for name in (name.removeprefix("__isoc23_") for name in used)
        if min(versions[name]) > (2, 17)
        and name not in provided
        and not RENAMED_BY_HEADERS.fullmatch(name)
    }


def test_hwtop_uses_nothing_that_glibc_2_17_lacks(project, build):
    newer = newer_than_glibc_2_17(project, build / "hwtop")
    assert not newer, f"avoid {newer}, or add a replacement to src/util/old_glibc.h"


def test_the_check_tells_new_symbols_from_new_versions_of_old_ones(project, tmp_path):
    old = ["pthread_create", "stat", "exp", "dlopen", "fcntl64", "getauxval", "environ"]
    new = ["close_range", "tgkill", "memfd_create", "nextup", "__libc_single_threaded"]
    headers = "dlfcn fcntl math pthread signal unistd"
    headers += " sys/auxv sys/mman sys/single_threaded sys/stat"
    source = "".join(f"#include <{header}.h>\n" for header in headers.split())
    source += f"const void *used[] = {{{', '.join('&' + name for name in old + new)}}};\n"
    source += "int main(void) { return 0; }\n"
    run("cc", "-D_GNU_SOURCE", "-x", "c", "-", "-lm", "-o", tmp_path / "program", input=source)
    assert newer_than_glibc_2_17(project, tmp_path / "program") == set(new)


def test_what_linux_4_18_lacks_is_taken_from_old_linux_h(project):
    macros = run("cc", "-dM", "-E", "-", input="#include <asm/unistd.h>\n")
    numbers = dict(re.findall(r"#define __NR_(\w+) (\d+)$", macros, re.MULTILINE))
    header = project / "src/util/old_linux.h"
    provided = dict(re.findall(r"#define (\w+) (\w+)", header.read_text()))
    for folder in ("src", "backends", "ui"):
        for path in set((project / folder).rglob("*.[ch]")) - {header}:
            text = path.read_text()
            code = re.sub(r'"(\\.|[^"\\\n])*"|/\*.*?\*/', "", text, flags=re.DOTALL)
            for name in re.findall(r"\b(?:SYS|__NR)_([a-z0-9_]+)", code):
                # The calls of Linux 5.1 and later are numbered from 424.
                if int(numbers.get(name, 0)) >= 424:
                    assert provided.get(f"SYS_{name}") == numbers[name], f"add {name} to {header}"
            if provided.keys() & set(re.findall(r"\w+", code)):
                assert '#include "util/old_linux.h"' in text, f"{path} must include {header}"
            assert not re.search(r"<linux/openat2\.h>|[.>]inherit_thread\b", code), path


# Python

# mypy cannot check for a Python before 3.8, so what 3.7 and 3.8 added is listed here.
AFTER_PYTHON_3_6 = re.compile(
    r"\b(dataclasses|import annotations|text=True|capture_output|cached_property|shlex\.join"
    r"|missing_ok|dirs_exist_ok|Literal|Final|Protocol|TypedDict)\b"
)


def too_new_for_python(scripts, cache):
    problems = []
    for script in scripts:
        text = script.read_text()
        try:
            ast.parse(text, script.name, feature_version=(3, 6))
        except SyntaxError as error:
            problems.append(str(error))
        problems += [f"{script.name}: {use}" for use in AFTER_PYTHON_3_6.findall(text)]
    options = ["--strict", "--python-version", "3.8", "--cache-dir", cache]
    typed = attempt(sys.executable, "-m", "mypy", *options, *scripts)
    return "\n".join(problems) + (typed.stdout + typed.stderr if typed.returncode else "")


def test_the_scripts_of_the_build_suit_an_old_python(project, build):
    scripts = {
        (path.parent / name).resolve()
        for path in meson_files(project)
        if path.parent.name != "portable"  # only Debian 12 makes that build
        for name in re.findall(r"find_program\('(\S+\.py)'", path.read_text())
    }
    assert project / "scripts/completions.py" in scripts
    assert too_new_for_python(sorted(scripts), build / "mypy") == ""


def test_the_check_finds_newer_python(build, tmp_path):
    faults = {
        "union": "name: str | None = None",
        "generic": "names: list[str] = []",
        "method": "'ab'.removeprefix('a')",
        "keyword_argument": "zip('a', 'b', strict=True)",
        "walrus": "print(count := 1)",
        "module": "import dataclasses",
    }
    for name, line in faults.items():
        (tmp_path / f"{name}.py").write_text(line + "\n")
    problems = too_new_for_python(sorted(tmp_path.glob("*.py")), build / "mypy")
    assert set(re.findall(r"(\w+)\.py\b", problems)) == set(faults)


# meson, and the parts that a build leaves out


def configure(project, folder, *options, versions={}, path=None):
    """pkg-config reports `versions` in place of the installed ones."""
    overrides = folder / "pkgconfig"
    overrides.mkdir(parents=True)
    for name, version in versions.items():
        (overrides / f"{name}.pc").write_text(f"Name: {name}\nDescription:\nVersion: {version}\n")
    env = {**os.environ, "PKG_CONFIG_PATH": str(overrides), "PATH": path or os.environ["PATH"]}
    return attempt("meson", "setup", "--fatal-meson-warnings", folder, project, *options, env=env)


def summary(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return dict(re.findall(r"^ +(bpf|exporter|tracing) *: (yes|left out.*)$", result.stdout, re.M))


def test_meson_finds_no_feature_that_is_newer_than_the_stated_version(project, tmp_path):
    result = configure(project, tmp_path, "-Dauto_features=enabled")
    assert summary(result) == {"bpf": "yes", "exporter": "yes", "tracing": "yes"}
    # meson does not warn of these, which it has known only since 0.59 or later.
    for path in meson_files(project):
        assert not re.search(r"dependency\(\s*'(dl|intl|iconv|atomic)'", path.read_text()), path


def test_the_manual_has_the_versions_and_packages_that_the_build_asks_for(project):
    text = "".join(path.read_text() for path in meson_files(project))
    wanted = re.findall(r"dependency\('([\w.-]+)', version: '>= ([\d.]+)'", text)
    wanted += re.findall(r"'(\w+) ([\d.]+) or later", text)
    wanted += re.findall(r"(meson)_version: '>= ([\d.]+)'", text)
    assert {"meson", "libzstd", "libbpf", "clang", "libmicrohttpd"} <= dict(wanted).keys()
    manual = (project / "docs/building.md").read_text()
    for name, version in wanted:
        assert re.search(rf"^\| [^|]*{re.escape(name)}[^|]* \| {version} \|", manual, re.M), name
    for_dnf = run("bash", "-c", ". scripts/common.sh; packages dnf", cwd=project).split()
    command = re.search(r"sudo dnf install \S+(.*?)```", manual, re.DOTALL)[1]
    assert re.sub(r"['\\]", "", command).split() == for_dnf


def test_the_summary_names_what_is_too_old(project, tmp_path):
    result = configure(project, tmp_path, versions={"libmicrohttpd": "0.9.59", "libdw": "0.158"})
    assert summary(result) == {
        "exporter": "left out: it needs libmicrohttpd 0.9.71 or later (found 0.9.59)",
        "tracing": "left out: it needs libdw 0.160 or later (found 0.158)",
    }


def test_a_part_that_the_user_asked_for_is_not_left_out(project, tmp_path):
    write_program(tmp_path / "bin/clang", "echo 10.0.0")
    path = f"{tmp_path}/bin:{os.environ['PATH']}"
    result = configure(project, tmp_path / "build", "-Dtracing=enabled", path=path)
    assert result.returncode == 1
    assert "bpf is enabled, but it needs clang 12 or later (found 10.0.0)" in result.stdout


def without_bpf(needs):
    return (
        "this hwtop was built without BPF, so profile is its only kind of trace; "
        f"build it again with {needs}, or use the portable build"
    )


@pytest.fixture(scope="module")
def old_libbpf_build(project, build, tmp_path_factory):
    """To save time, it takes from the tested build each object that would be the same."""
    folder = tmp_path_factory.mktemp("old-libbpf")
    result = configure(project, folder, "-Dtests=disabled", versions={"libbpf": "0.5.0"})
    assert summary(result)["bpf"] == "left out: it needs libbpf 1.0 or later (found 0.5.0)"
    own, shared = ["hwtop.p/src_app_main.c.o"], []
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        output, source = entry["output"], folder / entry["file"]
        if output.startswith("libhwtop.a.p/"):
            differs = source.exists() and "left_out.h" in source.read_text()
            if differs or not (build / output).exists():
                own.append(output)
            else:
                shared.append(build / output)
    run("ninja", *own, cwd=folder)
    run("ar", "rcs", "libhwtop.a", *own[1:], *shared, cwd=folder)
    link = run("ninja", "-t", "commands", "hwtop", cwd=folder).splitlines()[-1]
    run("sh", "-c", link, cwd=folder)
    return folder


def check_only_the_profile_works(hwtop, binary, sentence):
    if hwtop.run("--trace", "profile", "-p", os.getpid(), "-n", 1, "-d", 0.1).returncode:
        pytest.skip("needs permission to sample stacks")
    hwtop.binary = str(binary)
    for kind in "syscalls latency:clone3 opens execs offcpu disk pthread function:vfs_read".split():
        result = hwtop.run("--trace", kind, "-p", os.getpid(), "-n", 1)
        assert result.stderr.decode() == f"hwtop: --trace {kind}: {sentence}\n"
        assert result.returncode == 1
    stacks = binary.with_name("stacks")
    options = ["--trace", "profile", "--format", "folded", "--output", stacks]
    result = hwtop.run(*options, "--", "perl", "-e", "1 while (times)[0] < 0.3")
    assert result.returncode == 0, result.stderr
    assert ";Perl_runops_standard" in stacks.read_text()


def test_with_an_old_libbpf_the_profile_works_and_other_traces_say_why_not(old_libbpf_build, hwtop):
    sentence = without_bpf("libbpf 1.0 or later (found 0.5.0)")
    check_only_the_profile_works(hwtop, old_libbpf_build / "hwtop", sentence)
    assert sentence in " ".join(hwtop.run("--doctor").stdout.decode().split())


def test_the_scripts_say_once_what_is_left_out(project, old_libbpf_build):
    script = f". scripts/common.sh; report_left_out '{old_libbpf_build}'"
    first, second = [attempt("bash", "-euc", script, cwd=project) for _ in range(2)]
    assert first.stderr.splitlines() == [
        f"Note: {without_bpf('libbpf 1.0 or later (found 0.5.0)')}.",
        f"To build again after you install something, first remove {old_libbpf_build}.",
    ]
    assert (first.returncode, second.returncode, second.stderr) == (0, 0, "")


@pytest.mark.parametrize("has_dnf", [True, False])
def test_without_apt_a_failed_build_names_the_packages(has_dnf, project, tmp_path):
    shutil.copytree(project / "scripts", tmp_path / "scripts")
    programs = tmp_path / "bin"
    write_program(programs / "rpm", "case $3 in meson | inih-devel | *zstd*) exit 1 ;; esac")
    if has_dnf:
        write_program(programs / "dnf", "echo dnf was run >&2")
    for name in ("bash", "cut", "dirname", "sed", "tr"):
        (programs / name).symlink_to(shutil.which(name))
    result = attempt(tmp_path / "scripts/run", env={"PATH": str(programs)})
    building, failure, *advice = result.stderr.splitlines()
    assert (result.returncode, building) == (1, "Building in build/release")
    assert failure.endswith("meson: command not found")
    if has_dnf:
        assert advice[1] == "  dnf install --setopt=strict=0 meson inih-devel 'pkgconfig(libzstd)'"
        assert advice[-1].startswith("These package names are untested")
    else:
        assert advice[0].endswith("Install your system's equivalents of:")
        assert {"gcc", "meson", "libdw-dev"} <= set(advice[1].split())


# The real tools


def link_library_headers(project, folder):
    """This machine's headers of hwtop's libraries, without those of its glibc and its kernel."""
    wanted = run("bash", "-c", ". scripts/common.sh; packages build", cwd=project).split()
    libraries = [name for name in wanted if name.endswith("-dev") and name != "libc6-dev"]
    for header in run("dpkg", "--listfiles", *libraries, "libcmocka-dev").splitlines():
        if header.startswith("/usr/include/") and os.path.isfile(header):
            link = folder / header.removeprefix("/usr/include/").removeprefix("x86_64-linux-gnu/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(header)


@pytest.mark.full
@pytest.mark.parametrize("gcc, python", [(7, "3.6"), (8, "3.8")])
def test_it_builds_with_glibc_2_28_and_an_old_gcc_and_python(gcc, python, project, hwtop, tmp_path):
    if not shutil.which("dpkg") or platform.machine() != "x86_64":
        pytest.skip("needs dpkg, on x86-64")
    packages = [f"gcc_impl_linux-64={gcc}", f"python={python}", "sysroot_linux-64=2.28"]
    tools, folder = environment(f"gcc{gcc}-python{python}", *packages), tmp_path / "build"
    link_library_headers(project, tmp_path / "include")
    # The libraries are this machine's, so they use symbols that the old glibc lacks.
    write_program(
        tmp_path / "bin/cc",
        f"exec '{tools}/bin/x86_64-conda-linux-gnu-gcc' -isystem '{tmp_path}/include' \"$@\" "
        f"-L'{tools}/lib' -Wl,--allow-shlib-undefined",
    )
    (tmp_path / "bin/python3").symlink_to(tools / "bin/python3")
    env = {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "CC": "cc",
        "PKG_CONFIG_SYSTEM_INCLUDE_PATH": "/usr/include:/usr/include/x86_64-linux-gnu",
    }
    run("meson", "setup", folder, project, "-Dtests=enabled", "-Dwerror=true", env=env)
    run("meson", "test", "-C", folder, "--print-errorlogs", env=env)
    run("ninja", "-C", folder, env=env)
    assert max(v for _, v in glibc_symbols(folder / "hwtop", "--undefined-only")) <= (2, 28)
    sentence = without_bpf("the headers of Linux 5.15 or later")
    check_only_the_profile_works(hwtop, folder / "hwtop", sentence)


@pytest.mark.full
@pytest.mark.root
def test_scripts_run_works_on_debian_11(project):
    """Its meson, clang and libraries are as old as those of Ubuntu 22.04, or older."""
    if not shutil.which("debootstrap") or not Path(project, ".git").exists():
        pytest.skip("needs debootstrap and a git checkout")
    script = """
        scripts/run -n 1 -d 0.1 --format json
        scripts/run -n 1 -d 0.1 --serve 0 >&2
        scripts/run --bundle /tmp/bundle.tar.gz -- true >&2
        scripts/run --trace profile --format folded --output /tmp/stacks -- \\
            perl -e '1 while (times)[0] < 0.5'
        cat /tmp/stacks
    """
    result = attempt(project / "scripts/fresh-root", "--release", "bullseye", "sh", "-ec", script)
    if result.returncode == 77:
        pytest.skip("needs a mirror that has Debian 11")
    assert result.returncode == 0, result.stderr
    needs = (
        "libbpf 1.0 or later (found 0.3.0) and clang 12 or later (found 11.0.1) "
        "and the headers of Linux 5.15 or later"
    )
    assert result.stderr.count(without_bpf(needs)) == 1
    assert json.loads(result.stdout.splitlines()[0])["system"]["processes"] > 0
    assert ";Perl_runops_standard" in result.stdout
