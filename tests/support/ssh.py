"""Hosts with a real sshd, on a network that exists only for one test.

The viewer and each host have their own network and mount namespaces, with their own users, home
folders and /etc/ssh. So a plain `ssh NAME` there uses only the keys and settings that are made here.

    node = network.add("node1")
    hwtop.run("--hosts", "node1", "-n", 1, prefix=network.prefix)
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.procfs import children
from support.program import PATIENCE, eventually

SUBNET = "192.0.2"  # reserved for examples, and there is no route out of the namespaces anyway
HOLDER = """import os, signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print(flush=True)
os.read(0, 1)"""


class Namespaces:
    """`prefix` runs a command inside, as root with `home` for its home folder."""

    def __init__(self, home, options=()):
        self.home = home
        (home / ".ssh").mkdir(parents=True)
        (home / "etc-ssh").mkdir()
        (home / "passwd").write_text(
            f"root:*:0:0::{home}:/bin/bash\n"
            "sshd:*:65533:65534::/run/sshd:/bin/false\n"
            "nobody:*:65534:65534::/nonexistent:/bin/false\n"
        )
        command = ["unshare", "--net", "--mount", *options, sys.executable, "-c", HOLDER]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout.readline()
        [self.pid] = children(self.process.pid) or [self.process.pid]
        kinds = [option for option in options if option in ("--pid", "--uts", "--time")]
        self.prefix = ["nsenter", "--target", str(self.pid), "--net", "--mount", *kinds]

    def isolate(self, hosts_file):
        self.sh(f"""ip link set lo up
            mount --bind {self.home}/passwd /etc/passwd
            mount --bind {self.home}/etc-ssh /etc/ssh
            mount --bind {hosts_file} /etc/hosts
            mount -t tmpfs -o mode=755 none /run""")

    def sh(self, script):
        command = [*self.prefix, "sh", "-ec", script]
        return subprocess.check_output(command, text=True, timeout=3 * PATIENCE)

    def close(self):
        self.process.communicate()


class Host(Namespaces):
    """It has its own processes and host name too. Everything on it ends with it."""

    def __init__(self, network, name, number, clock_ahead):
        clock = ["--time", f"--monotonic={clock_ahead}"] if clock_ahead else []
        options = ["--pid", "--uts", "--mount-proc", "--kill-child", *clock]
        super().__init__(network.folder / name, options)
        self.network, self.name, self.address = network, name, f"{SUBNET}.{number}"
        self.link = f"to{number}"

    def boot(self):
        network = self.network
        self.isolate(network.hosts_file)
        network.sh(f"""ip link add name {self.link} type veth peer name eth0 netns {self.pid}
            ip link set {self.link} master switch up""")
        (self.home / "bin").mkdir()
        self.install()
        _, variables = network.hwtop.launch([])
        variables.update(PATH=f"{self.home}/bin:/usr/bin:/bin", HWTOP_TEST_PID="1")
        del variables["XDG_CONFIG_HOME"]
        (self.home / "sshd_config").write_text(
            f"HostKey {network.folder}/host_key\n"
            f"AuthorizedKeysFile {network.folder}/user_key.pub\n"
            "StrictModes no\nUseDNS no\nPidFile none\nMaxStartups 100\nAcceptEnv LC_*\n"
            f"SetEnv {' '.join(f'{name}={value}' for name, value in variables.items())}\n"
            + network.helper_settings
        )
        self.sh(f"""echo {self.name} >/proc/sys/kernel/hostname
            ip address add {self.address}/24 dev eth0
            ip link set eth0 up
            mkdir /run/sshd""")
        log = self.home / "sshd.log"
        log.touch()
        self.start(f"{network.sshd} -D -f {self.home}/sshd_config -E {log}")
        eventually(lambda: "listening" in log.read_text())

    def install(self, *options):
        """Makes `hwtop` on this host the build under test, with options such as --sysroot."""
        self.replace_hwtop(f'exec {shlex.join(map(str, [self.network.hwtop.binary, *options]))} "$@"')

    def replace_hwtop(self, script):
        """With None, the host has no hwtop."""
        path = self.home / "bin/hwtop"
        path.unlink(missing_ok=True)
        if script is not None:
            draft = self.home / "draft"
            draft.write_text(f"#!/bin/sh\n{script}\n")
            draft.chmod(0o755)
            draft.rename(path)

    def start(self, command):
        """Starts a shell command in the background, and returns its pid on this host."""
        return int(self.sh(f"{command} </dev/null >/dev/null 2>&1 & echo $!"))

    def streams(self):
        """The pids on this host of each hwtop that sends a stream."""
        found = []
        for folder in Path(f"/proc/{self.pid}/root/proc").glob("[0-9]*"):
            try:
                words = (folder / "cmdline").read_text(errors="replace").split("\0")
            except OSError:
                continue
            if words[0] == self.network.hwtop.binary and "--record" in words:
                found.append(int(folder.name))
        return found

    def cut(self):
        """Packets vanish, and neither end is told."""
        self.network.sh(f"ip link set {self.link} nomaster")

    def mend(self):
        self.network.sh(f"ip link set {self.link} master switch")

    def sent_bytes(self):
        """With the headers of Ethernet, IP, TCP and ssh."""
        lines = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[9]) for line in lines if "eth0:" in line)


class Network(Namespaces):
    """The viewer's machine, with a switch to which the hosts are connected."""

    def __init__(self, project, hwtop, folder):
        unpacked = project / "build/packages/unpacked"
        program = shutil.which("sshd", path=f"{unpacked}/usr/sbin:/usr/sbin")
        if not program or not shutil.which("ssh"):
            pytest.skip("needs ssh and sshd")
        trial = ["unshare", "-pnf", "--mount-proc", "ip", "link", "add", "type", "bridge"]
        if os.geteuid() or subprocess.run(trial, capture_output=True).returncode:
            pytest.skip("needs root, and permission to make namespaces")
        libraries = ":".join(map(str, unpacked.glob("usr/lib/*-linux-gnu")))
        self.sshd = f"env LD_LIBRARY_PATH={libraries} {program}"
        # Since OpenSSH 9.8, sshd is several programs.
        helpers = {"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"}
        paths = {key: unpacked / "usr/lib/openssh" / name for key, name in helpers.items()}
        self.helper_settings = "".join(f"{k} {path}\n" for k, path in paths.items() if path.exists())
        self.hwtop, self.folder, self.hosts = hwtop, folder, []
        super().__init__(folder / "viewer")

    def boot(self):
        for key in "host_key", "user_key":
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]
            subprocess.run([*command, self.folder / key], check=True)
        self.known_hosts = self.home / ".ssh/known_hosts"
        self.known_hosts.write_text("* " + (self.folder / "host_key.pub").read_text())
        self.config = self.home / ".ssh/config"
        # The default key exchange costs ten times as much CPU time.
        self.config.write_text(
            f"IdentityFile {self.folder}/user_key\nIdentityAgent none\n"
            "KexAlgorithms curve25519-sha256\n"
        )
        self.config.chmod(0o600)
        self.hosts_file = self.folder / "hosts"
        self.hosts_file.write_text("127.0.0.1 localhost\n")
        self.isolate(self.hosts_file)
        self.sh(f"""ip link add name switch type bridge
            ip address add {SUBNET}.1/24 dev switch
            ip link set switch up""")
        return self

    def name(self, name, address):
        with self.hosts_file.open("a") as file:
            file.write(f"{address} {name}\n")

    def add(self, name, clock_ahead=0):
        """`clock_ahead` is in seconds, for the monotonic clock."""
        if clock_ahead and not os.path.exists("/proc/self/ns/time"):
            pytest.skip("needs time namespaces")
        host = Host(self, name, 2 + len(self.hosts), clock_ahead)
        self.hosts.append(host)
        self.name(name, host.address)
        host.boot()
        return host

    def close(self):
        for host in self.hosts:
            host.close()
        super().close()
