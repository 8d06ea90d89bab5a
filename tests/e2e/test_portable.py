"""The portable archive: its contents, its install script, and its hwtop on this machine's kernel."""

import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from support.portable import portable_build
from support.program import NOBODY, row
from support.terminal import F2

pytestmark = pytest.mark.unsanitized
full = pytest.mark.full

UNITS = ["lib/systemd/system/hwtop-record.service", "lib/systemd/system/hwtop-exporter.service"]
ENTER_ROOT = """
for folder in proc sys dev; do mount --rbind /$folder "$0/$folder"; done
exec chroot "$0" "$@"
"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def portable(project):
    return portable_build(project, platform.machine())


@pytest.fixture
def shared():
    """A folder that any user may write to."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture
def unpacked(portable, shared):
    return portable.unpack(shared)


@pytest.fixture
def old_root(portable, hwtop, tmp_path):
    """Makes `hwtop` the portable one. Run it with `prefix=old_root.prefix`."""
    if run("unshare", "--mount", "true").returncode:
        pytest.skip("needs root, and permission to make namespaces")

    class Root:
        path = portable.make_root(tmp_path / "root")
        prefix = ["unshare", "--mount", "sh", "-ec", ENTER_ROOT, path]

    hwtop.binary = "/bin/hwtop"
    return Root


def test_the_check_refuses_an_ordinary_build(project, binary):
    checked = run(project / "scripts/check-portable", binary)
    assert checked.returncode == 1
    assert "\n  needs the library libncursesw.so.6\n" in checked.stderr
    assert re.search(r"\n  needs \w+@GLIBC_2\.[23]\d\n", checked.stderr)
    assert not re.search(r"libc\.so|@GLIBC_2\.(2\.5|17)\n", checked.stderr)


def test_the_script_names_what_it_lacks(project, tmp_path):
    """In a copy, so that nothing has been downloaded yet, and with no conda on the path."""
    shutil.copytree(project / "scripts", tmp_path / "scripts")
    (tmp_path / "bin").mkdir()
    for program in ("bash", "dirname", "uname", "grep", "mkdir", "flock"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    made = run(tmp_path / "scripts/dist", "aarch64", env={"PATH": tmp_path / "bin"})
    assert made.returncode == 1
    assert re.match("scripts/dist needs (micromamba, mamba or conda|Debian 12), ", made.stderr)
    assert run(tmp_path / "scripts/dist", "riscv64").returncode == 2


@full
@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_archive(project, arch, hwtop, tmp_path):
    portable = portable_build(project, arch)
    top = portable.unpack(tmp_path)
    assert top.name == f"hwtop-{hwtop.print('--version').split()[1]}-linux-{arch}"
    assert os.listdir(tmp_path) == [top.name] and (top / "bin/hwtop").stat().st_size < 10**7
    assert {
        *UNITS,
        "install.sh",
        "lib/sysusers.d/hwtop.conf",
        "share/man/man1/hwtop.1",
        "share/man/man5/hwtop-log.5",
        "share/hwtop/themes/nord.ini",
        "share/doc/hwtop/docs/installing.md",
        "share/bash-completion/completions/hwtop",
        "share/zsh/site-functions/_hwtop",
        "share/fish/vendor_completions.d/hwtop.fish",
    } <= set(files_under(top))
    with tarfile.open(portable.archive) as archive:
        assert {(member.uid, member.mode) for member in archive} == {(0, 0o644), (0, 0o755)}


@full
def test_each_linked_library_has_its_licence_version_and_source(portable, unpacked):
    source_of = {
        **{"ncursesw": "ncurses", "tinfo": "ncurses", "nl-3": "libnl3", "nl-genl-3": "libnl3"},
        **{"z": "zlib", "json-c": "json-c", "pci": "pciutils", "pfm": "libpfm4"},
        **{"dw": "elfutils", "elf": "elfutils", "supc++": "gcc-12"},
    }
    rules = (portable.work / "meson/build.ninja").read_text()
    arguments = re.search(r"^build hwtop:.*\n LINK_ARGS = (.*)", rules, re.MULTILINE)[1]
    linked = set(re.findall(r"/lib([^/ ]+)\.a\b", arguments))
    assert len(linked) > len(source_of)
    licenses = unpacked / "share/doc/hwtop/licenses"
    for source in {source_of.get(name, f"lib{name}") for name in linked} | {"pci.ids"}:
        line = rf"^{re.escape(source)} +\d\S+$"
        assert re.search(line, (licenses / "README").read_text(), re.MULTILINE), source
        text = (licenses / f"{source}.txt").read_text()
        assert "opyright" in text
        for name in re.findall(r"common-licenses/([\w.-]*\w)", text):
            assert (licenses / name).exists()


@full
@pytest.mark.parametrize("shell", ["sh", "busybox sh"])
def test_an_ordinary_user_installs_upgrades_and_uninstalls(unpacked, shared, shell):
    as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    as_user *= os.geteuid() == 0
    home = {"HOME": shared / "my home", "PATH": os.environ["PATH"]}
    install = lambda *options: run(
        *as_user, *shell.split(), unpacked / "install.sh", *options, env=home, umask=0o077
    )
    prefix = shared / "my home/.local"
    (unpacked / "share/hwtop/themes/retired.ini").touch()
    assert install().stdout.splitlines() == [
        f"Installed {prefix}/bin/hwtop",
        f"{prefix}/bin is not on your PATH.",
    ]
    assert run(prefix / "bin/hwtop", "--version").stdout.startswith("hwtop ")
    assert (prefix / "share/man/man1/hwtop.1").stat().st_mode & 0o777 == 0o644
    assert f'\nExecStart="{prefix}/bin/hwtop" ' in (prefix / UNITS[0]).read_text()

    (unpacked / "share/hwtop/themes/retired.ini").unlink()
    with subprocess.Popen([prefix / "bin/hwtop", "-b"], stdout=subprocess.PIPE) as running:
        upgraded = install()
        running.terminate()
    assert (upgraded.returncode, upgraded.stderr) == (0, "")
    expected = {*files_under(unpacked), "share/hwtop/installed-files"} - {"install.sh"}
    assert set(files_under(prefix)) == expected

    (prefix / "share/hwtop/themes/mine.ini").touch()
    assert install("--uninstall").returncode == 0
    assert files_under(prefix) == ["share/hwtop/themes/mine.ini"]
    assert not (prefix / "share/doc/hwtop").exists()
    assert "hwtop is not installed under" in install("--uninstall").stderr

    (shared / "closed").mkdir(0o555)
    for options, status, words in [
        (["--prefix", shared / "closed"], 1, "use sudo, or choose another --prefix"),
        (["--prefix", "relative"], 1, "must be an absolute path"),
        (["--prefix", shared / "100%"], 1, "a systemd unit cannot name"),
        (["--systemd", "new"], 1, "takes a number"),
        (["--prefix"], 2, "usage:"),
    ]:
        refused = install(*options)
        assert refused.returncode == status and words in refused.stderr


@full
def test_the_archive_of_another_architecture_is_refused(project, tmp_path):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    top = portable_build(project, other).unpack(tmp_path)
    refused = run(top / "install.sh", "--prefix", tmp_path / "prefix")
    assert refused.returncode == 1 and f"is the archive for {platform.machine()}?" in refused.stderr
    assert not (tmp_path / "prefix").exists()


@full
@pytest.mark.parametrize("version", [219, 239, 252])
def test_units_are_written_for_the_prefix_and_the_systemd(unpacked, tmp_path, version):
    options = ["--prefix=/opt/hwtop/", f"--systemd={version}"]
    staged = {"DESTDIR": tmp_path, "PATH": os.environ["PATH"]}
    installed = run(unpacked / "install.sh", *options, env=staged)
    assert installed.stdout == f"Installed {tmp_path}/opt/hwtop/bin/hwtop\n"
    recorder, exporter = ((tmp_path / "opt/hwtop" / unit).read_text() for unit in UNITS)
    assert "\nExecStart=/opt/hwtop/bin/hwtop " in recorder
    settings = set(re.findall(r"^(\w+)=", recorder + exporter, re.MULTILINE))
    known = """
        After CapabilityBoundingSet Description Documentation Environment EnvironmentFile ExecStart
        Nice NoNewPrivileges OOMScoreAdjust RequiresMountsFor Restart RestartSec
        RestrictAddressFamilies SupplementaryGroups SystemCallArchitectures SystemCallErrorNumber
        UMask User WantedBy Wants
    """.split()
    if version >= 239:
        known += ["AmbientCapabilities", "KeyringMode", "LockPersonality", "LogsDirectory"]
        known += ["LogsDirectoryMode", "RemoveIPC", "RestrictNamespaces", "RestrictRealtime"]
        known += ["SystemCallFilter"] + ["RestrictSUIDSGID"] * (version >= 242)
    else:
        known += ["ExecStartPre"]
        assert "\nExecStartPre=/bin/mkdir -p -m 0700 /var/log/hwtop\n" in recorder
    # A new setting in a unit needs its version in install.sh, and a place above.
    assert settings == set(known)

    assert run(unpacked / "install.sh", *options, "--uninstall", env=staged).returncode == 0
    assert files_under(tmp_path) == []


@full
@pytest.mark.parametrize(
    "terminal, colors",
    [("xterm-256color", 256), ("tmux-256color", 256), ("linux", 8), ("vt100", 0), ("newest", 256)],
)
def test_it_draws_and_reads_keys_without_terminfo(old_root, hwtop, terminal, colors):
    screen = hwtop.screen(prefix=old_root.prefix, env={"TERM": terminal})
    screen.wait("COMMAND")
    assert (b"[38;5;" in screen.output) == (colors == 256)
    assert bool(re.search(rb"\[3[1-7]m", screen.output)) or colors != 8
    screen.send("\x1b[[B" if terminal == "linux" else F2)
    screen.wait("(?i)theme")


@full
def test_a_dumb_terminal_is_known_without_terminfo(old_root, hwtop):
    status, errors = hwtop.screen(prefix=old_root.prefix, env={"TERM": "dumb"}).finish()
    assert status == 1 and "cannot draw on a terminal of type 'dumb'" in errors


@full
@pytest.mark.parametrize("folder", ["etc/terminfo", "lib/terminfo", "usr/share/terminfo"])
def test_the_systems_terminfo_comes_first(old_root, hwtop, folder):
    (old_root.path / folder).mkdir(parents=True)
    entry = r"xterm-256color|changed, smcup=\E[?7777h, use=vt100,"
    assert run("tic", "-o", old_root.path / folder, "-", input=entry + "\n").returncode == 0
    screen = hwtop.screen(prefix=old_root.prefix)
    screen.wait("COMMAND")
    assert b"\x1b[?7777h" in screen.output


@full
@pytest.mark.parametrize("path", ["usr/share/hwdata/pci.ids", "usr/share/misc/pci.ids"])
def test_the_systems_pci_ids_comes_first(portable, old_root, hwtop, path):
    """Not under --sysroot: a made-up PCI bus is mounted over the real one."""
    (old_root.path / path).parent.mkdir(parents=True)
    (old_root.path / path).write_text("10de  NVIDIA\n\t20b2  Renamed\n")
    for bus, device in (("0000:81:00.0", "0x20b2"), ("0000:82:00.0", "0x1eb8")):
        folder = old_root.path / "bus/pci/devices" / bus
        folder.mkdir(parents=True)
        for name, content in {"vendor": "0x10de", "device": device, "class": "0x030200"}.items():
            (folder / name).write_text(content + "\n")
    enter = ENTER_ROOT.replace("exec", 'mount --bind "$0/bus" "$0/sys/bus"; exec')
    sample = hwtop.sample(prefix=[enter if word == ENTER_ROOT else word for word in old_root.prefix])
    assert row(sample, "accelerators", bus_id="0000:81:00.0")["name"] == "Renamed"
    assert row(sample, "accelerators", bus_id="0000:82:00.0")["name"] == "Tesla T4"
