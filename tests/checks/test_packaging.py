"""Every way of getting hwtop gives one that runs, records and replays away from the checkout."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support.exporter import Exporter, Metrics
from support.guest import boot, find_kernel, parts_of
from support.program import row

LONG = 1800


def run(*command, **options):
    command = list(map(str, command))
    result = subprocess.run(command, capture_output=True, text=True, timeout=LONG, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def require_git(project):
    require("git")
    if not (project / ".git").exists():
        pytest.skip("needs a git checkout")


def check_it_works(hwtop, binary, folder):
    hwtop.binary = str(binary)
    printed = hwtop.print("--record", folder / "log", "--format", "json")
    assert json.loads(printed)["system"]["processes"] > 0
    assert hwtop.print("--replay", folder / "log", "--format", "json") == printed
    hwtop.screen("--theme", "nord").wait("COMMAND")


def test_the_packages_agree_with_the_build(project, hwtop):
    version = hwtop.print("--version").split()[1]
    read = lambda path: (project / path).read_text()
    assert read("packaging/debian/changelog").startswith(f"hwtop ({version}) ")
    assert f"image: hwtop:{version}\n" in read("packaging/kubernetes/hwtop.yaml")
    for_scripts = " ".join(re.findall("^build:(.*)", read("scripts/packages.txt"), re.MULTILINE))
    for_debian = re.findall(r"^ (\S+-dev)\b", read("packaging/debian/control"), re.MULTILINE)
    assert set(for_debian) == {p for p in for_scripts.split() if p.endswith("-dev")} - {"libc6-dev"}


@pytest.fixture(scope="module")
def package(project, tmp_path_factory):
    require("dpkg-buildpackage", "dh")
    return run(project / "scripts/package", tmp_path_factory.mktemp("debian")).strip()


@pytest.mark.full
def test_the_package_passes_lintian(package):
    require("lintian")
    assert run("lintian", "--fail-on", "error,warning", package.replace(".deb", ".changes")) == ""


@pytest.mark.full
def test_the_package_has_everything_and_works(package, hwtop, tmp_path, cleanup):
    run("dpkg", "-x", package, tmp_path / "root")
    for path in [
        "man/man1/hwtop.1.gz",
        "man/man5/hwtop-log.5.gz",
        "hwtop/themes/nord.ini",
        "hwtop/hwtop.rules.yml",
        "bash-completion/completions/hwtop",
        "zsh/vendor-completions/_hwtop",
        "fish/vendor_completions.d/hwtop.fish",
    ]:
        assert (tmp_path / "root/usr/share" / path).exists()
    check_it_works(hwtop, tmp_path / "root/usr/bin/hwtop", tmp_path)
    assert cleanup(Exporter(hwtop)).metrics()("hwtop_system_processes") > 0


@pytest.mark.full
@pytest.mark.parametrize("features", ["auto", "disabled"])
def test_a_build_from_a_clone_works_without_it(features, project, hwtop, tmp_path):
    require_git(project)
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", "-q", f"file://{project}", clone)
    options = [f"-Dauto_features={features}", "-Dtests=disabled", "-Dwerror=true", "-Ddebug=false"]
    run("meson", "setup", "build", f"--prefix={prefix}", *options, cwd=clone)
    run("meson", "install", "-C", "build", cwd=clone)
    shutil.rmtree(clone)
    check_it_works(hwtop, prefix / "bin/hwtop", tmp_path)
    served = hwtop.run("--serve", 0, "-n", 1, "-d", 0.1)
    if features == "disabled":
        assert served.returncode == 1 and b"built without the exporter" in served.stderr
    else:
        assert served.returncode == 0


@pytest.fixture
def fresh_root(project):
    require_git(project)
    require("debootstrap")
    if os.geteuid() != 0:
        pytest.skip("needs root")
    return lambda script: run(project / "scripts/fresh-root", "sh", "-ec", script)


@pytest.mark.full
def test_a_fresh_system_can_run_it_and_install_the_package(fresh_root):
    said = fresh_root(
        """
        scripts/run -n 1 -d 0.1 --format json --record /tmp/log
        package=$(scripts/package /tmp/debian)
        cd /; rm -r /srv/hwtop
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$package" >&2
        hwtop --replay /tmp/log --format json
        id -un _hwtop
        systemctl is-enabled hwtop-record hwtop-exporter || true
        apt-get purge -qq -y hwtop >&2
        """
    ).splitlines()
    assert json.loads(said[0])["system"]["processes"] > 0 and said[1] == said[0]
    assert said[2:] == ["_hwtop", "disabled", "disabled"]


SPINNER = "/system.slice/spin.service"
BOOTABLE = """
tar -C /tmp -x
(
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \\
        /tmp/hwtop_*.deb libpfm4 procps systemd dbus busybox cpio
    systemctl enable hwtop-record hwtop-exporter
) >&2
install /tmp/rc.local /etc
ln -s lib/systemd/systemd /init
cd /; rm -r /srv/hwtop /var/lib/apt/lists /var/cache/apt
find . -xdev | cpio --quiet -o -H newc
"""
ONCE_BOOTED = """#!/bin/sh
exec >/out 2>&1
get() { busybox wget -qO- http://127.0.0.1:9738/$1; }
await() { for i in $(seq 60); do eval "$1" >/dev/null 2>&1 && return; sleep 1; done; }
recorded() { hwtop --replay /var/log/hwtop --format json --tables $1; }
await 'get health'
systemd-run -q -u spin --uid nobody -p CPUQuota=10% sh -c 'while :; do :; done'
sh -c 'kill -SEGV $$'
await 'get metrics | grep cpu_throttled.*spin'
echo == metrics; get metrics
echo == served; get sample; echo
sysctl -q kernel.perf_event_paranoid=2; systemctl restart hwtop-exporter
await 'get health'
echo == permitted; get sample; echo
systemctl kill -s KILL hwtop-record; systemctl restart hwtop-record
sh -c 'sleep 5; kill -ABRT $$'
await 'recorded events | grep SIGABRT'
systemctl stop hwtop-record hwtop-exporter
echo == results; systemctl show --value -p Result hwtop-record hwtop-exporter
echo == modes; stat -c %a /var/log/hwtop /var/log/hwtop/*
echo == recorded; recorded events
echo == journal; journalctl -q -o cat -t hwtop
stty -F /dev/ttyS1 raw; cat /out >/dev/ttyS1; busybox reboot -f
"""


@pytest.mark.full
def test_systemd_starts_the_units_at_boot_and_they_work(project, package, fresh_root, tmp_path):
    kernel = find_kernel(project / "build/packages/unpacked")
    fresh_root("true")
    (tmp_path / "rc.local").write_text(ONCE_BOOTED)
    shutil.copy(package, tmp_path)
    both = subprocess.check_output(["tar", "-c", *os.listdir(tmp_path)], cwd=tmp_path)
    with open(tmp_path / "initrd", "wb") as initrd:
        command = [project / "scripts/fresh-root", "sh", "-ec", BOOTABLE]
        subprocess.run(command, input=both, stdout=initrd, timeout=LONG, check=True)
    said = parts_of(boot(kernel, tmp_path, memory="1500M"))

    metrics = Metrics("\n".join(said["metrics"]) + "\n")
    assert metrics("hwtop_finding_active", kind="cpu_throttled", subject=SPINNER) == 1
    served, permitted = (json.loads(said[part][0]) for part in ("served", "permitted"))
    assert row(served, "processes", cgroup=SPINNER)["read_bytes_per_second"] == 0
    assert served["missing"]["cpu_counters.context_switches_per_second"] == (
        "needs root, CAP_SYS_ADMIN or sysctl kernel.perf_event_paranoid=2 (it is 3)"
    )
    assert sum(cpu["context_switches_per_second"] for cpu in permitted["cpu_counters"]) > 0

    events = " ".join(e["text"] for line in said["recorded"] for e in json.loads(line)["events"])
    assert "crashed with SIGSEGV" in events and "crashed with SIGABRT" in events
    assert said["results"] == ["success", "", "success"] and said["modes"] == ["700", "600"]
    assert said["journal"] == ["hwtop: serving on http://127.0.0.1:9738/"] * 2


@pytest.mark.full
def test_the_image_builds_and_runs(project, fresh_root, tmp_path):
    """On a bootstrapped system in place of a registry's, and with no container runtime."""
    require("buildah")
    fresh_root("true")
    store = ["--root", tmp_path / "store", "--runroot", tmp_path / "run", "--storage-driver", "vfs"]
    env = {**os.environ, "BUILDAH_ISOLATION": "chroot"}
    buildah = lambda *more: run("unshare", "--mount", "buildah", *store, *more, env=env).strip()
    try:
        empty = buildah("from", "scratch")
        buildah("add", "-q", empty, project / "build/fresh-root/base", "/")
        base = buildah("commit", "-q", "--rm", empty)
        recipe = ["-f", project / "packaging/Containerfile", "--build-arg", f"BASE={base}"]
        image = buildah("build", "-q", "--pull-never", *recipe, project).split()[-1]
        container = buildah("from", "--pull-never", image)
        options = ["-n", 1, "-d", 0.1, "--serve", 0, "--record", "/tmp/log", "--format", "json"]
        printed = buildah("run", container, "hwtop", *options)
        assert json.loads(printed)["system"]["cpu_count"] > 0
        replay = ["--replay", "/tmp/log", "--format", "json"]
        assert buildah("run", container, "hwtop", *replay) == printed
    finally:
        shutil.rmtree(tmp_path / "store", ignore_errors=True)


@pytest.mark.full
def test_the_daemon_sets_arguments_and_probes_work(project, hwtop, cleanup):
    """No cluster is here to read it."""
    yaml = pytest.importorskip("yaml")
    _, daemon_set = yaml.safe_load_all((project / "packaging/kubernetes/hwtop.yaml").read_text())
    template = daemon_set["spec"]["template"]
    assert daemon_set["spec"]["selector"]["matchLabels"] == template["metadata"]["labels"]
    [container] = template["spec"]["containers"]
    [mount], [port] = container["volumeMounts"], container["ports"]
    address = "[127.0.0.1]:0"
    here = {mount["mountPath"]: "/", f"[$(NODE_IP)]:{port['containerPort']}": address}
    assert set(here) <= set(container["args"])
    arguments = [here.get(word, word) for word in container["args"]]
    exporter = cleanup(Exporter(hwtop, *arguments, "-d", 0.1, address=address))
    for probe in ("readinessProbe", "livenessProbe"):
        assert container[probe]["httpGet"]["port"] == port["name"]
        assert exporter.ok(container[probe]["httpGet"]["path"])
    assert exporter.metrics()("hwtop_system_processes") > 0
