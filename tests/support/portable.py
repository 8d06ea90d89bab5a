"""The archive that scripts/dist makes, and a root that holds its hwtop and only glibc 2.17."""

import functools
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

# Each of these is a part of glibc. The last is loaded by name, as an LDAP module would be.
GLIBC = ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "libnss_files.so.2"]
LOADERS = {"x86_64": "lib64/ld-linux-x86-64.so.2", "aarch64": "lib/ld-linux-aarch64.so.1"}


class Portable:
    def __init__(self, project, arch):
        made = subprocess.run([project / "scripts/dist", arch], capture_output=True, text=True)
        if made.stderr.startswith("scripts/dist needs "):
            pytest.skip(made.stderr.splitlines()[0].removeprefix("scripts/dist ").rstrip(","))
        assert made.returncode == 0, made.stderr
        self.project, self.arch, self.archive = project, arch, Path(made.stdout.strip())
        self.work = project / "build/dist" / arch

    def unpack(self, folder):
        """Returns the archive's top folder."""
        with tarfile.open(self.archive) as archive:
            archive.extractall(folder)
        return folder / self.archive.name.removesuffix(".tar.gz")

    def make_root(self, root):
        """It has no terminfo, no pci.ids and no locale. Its users are root and ada."""
        for folder in ("bin", "etc", "lib", "lib64", "proc", "sys", "dev", "tmp"):
            (root / folder).mkdir(parents=True)
        root.chmod(0o755)
        (root / "tmp").chmod(0o1777)
        loader = LOADERS[self.arch]
        shutil.copy(self.work / "sysroot" / loader, root / loader)
        for name in GLIBC:
            shutil.copy(self.work / "sysroot/lib64" / name, root / "lib64")
        shutil.copy(self.unpack(root.parent) / "bin/hwtop", root / "bin")
        (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nada:x:1000:1000::/:/bin/sh\n")
        (root / "etc/nsswitch.conf").write_text("passwd: files\n")
        return root

    def compile(self, output, *arguments, source=None):
        """Compiles for glibc 2.17. `source` is C text, in place of a file among the arguments."""
        command = [self.work / "cc", "-O1", "-pthread", "-o", output, *arguments]
        subprocess.run(command + ["-xc", "-"] * bool(source), input=source, text=True, check=True)


@functools.cache
def portable_build(project, arch):
    return Portable(project, arch)
