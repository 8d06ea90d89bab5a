"""Debian's runc, Docker and Podman, offline and inside a sandbox, with a busybox image."""

import json
import shutil
import sysconfig

import pytest

from support.program import PATIENCE, eventually

ARCHITECTURE = sysconfig.get_config_var("MULTIARCH")
SPIN = "sh -c 'while :; do :; done'"
PACKAGES = "/run/packages"  # in the sandbox, whose mounts may cover the checkout


def search_path(packages):
    return f"{packages}/usr/bin:{packages}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin"


class Engines:
    def __init__(self, sandbox, cgroups, packages):
        self.sandbox, self.top, self.packages = sandbox, cgroups.top, packages
        self.env = {
            "PATH": search_path(PACKAGES),
            "HOME": "/run/t",
            "CONTAINERS_CONF": "/run/t/containers.conf",
        }
        self.require("runc", "busybox")
        packages.mkdir(parents=True, exist_ok=True)
        # The mounts catch whatever the engines write outside the folders that they are given.
        # Libraries are found through the loader's cache, as Docker clears its helpers' environment.
        self.sh(
            f"""
            cd '{packages}'
            for folder in /run /var/lib /var/cache /opt /dev/shm; do
                mount -t tmpfs -o mode=755 scratch $folder
            done
            mkdir {PACKAGES}; mount --no-canonicalize --bind . {PACKAGES}
            ldconfig -X -C /run/libraries {PACKAGES}/usr/lib/{ARCHITECTURE} {PACKAGES}/lib/{ARCHITECTURE}
            mount --bind /run/libraries /etc/ld.so.cache
            mkdir -p /run/t/rootfs/bin; cd /run/t; cp "$(command -v busybox)" rootfs/bin
            chroot rootfs /bin/busybox --install -s /bin; tar -C rootfs -cf image.tar .
        """
        )

    def require(self, *programs):
        for program in programs:
            if not shutil.which(program, path=search_path(self.packages)):
                pytest.skip(f"needs {program}")

    def sh(self, script):
        return self.sandbox.sh(script, self.env).strip()

    def put(self, path, text):
        with open(f"/proc/{self.sandbox.init}/root{path}", "w") as file:
            file.write(text)

    def runc(self, name, leaf, command):
        self.sh("cd /run/t; rm -f config.json; runc spec")
        config = json.loads(self.sh("cat /run/t/config.json"))
        config["process"].update(terminal=False, args=["sh", "-c", command])
        config["linux"]["cgroupsPath"] = f"{self.top}/{leaf}"
        config["linux"]["resources"].update(cpu={"quota": 25_000}, memory={"limit": 64 << 20})
        self.put("/run/t/config.json", json.dumps(config))
        self.sh(f"cd /run/t; runc run -d {name} </dev/null >/dev/null 2>&1")

    def start_docker(self):
        """With its data root moved, and its socket in the usual place."""
        self.require("dockerd", "containerd")
        self.put("/run/t/daemon.json", '{"deprecated-key-path": "/run/t/key"}')
        self.sh(
            f"""
            dockerd --config-file /run/t/daemon.json --data-root /var/lib/moved -s vfs \\
                --cgroup-parent {self.top} --iptables=false --bridge=none --ip-forward=false \\
                --ip-masq=false </dev/null >/run/t/docker.log 2>&1 &
        """
        )
        eventually(lambda: self.sh("docker info >/dev/null 2>&1 && echo up || true"), 3 * PATIENCE)
        self.sh("docker import /run/t/image.tar box:1")

    def docker(self, options, command):
        return self.sh(f"docker run -d {options} box:1 {command} 2>/dev/null")

    def podman(self, arguments):
        return self.sh(
            f"""
            podman --root /var/lib/store --runroot /run/t/run --tmpdir /run/t/tmp \\
                --network-config-dir /run/t/net --storage-driver vfs --cgroup-manager cgroupfs \\
                --events-backend none --runtime runc --conmon {PACKAGES}/usr/bin/conmon {arguments}
        """
        )

    def start_podman(self):
        self.require("podman", "conmon")
        self.put("/run/t/containers.conf", "[containers]\ndefault_ulimits=[]\n")
        self.put("/run/t/policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}')
        self.podman("import -q --signature-policy /run/t/policy.json /run/t/image.tar box:1")
