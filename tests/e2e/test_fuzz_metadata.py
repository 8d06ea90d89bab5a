"""Fuzzes the readers of containers' names, starting from what real engines write and answer."""

import json
from pathlib import Path

import pytest

from support.engines import Engines
from support.fuzzing import Fuzzer

pytestmark = pytest.mark.unsanitized  # the target has its own build

ASK_DOCKER = """
import socket, sys
engine = socket.socket(socket.AF_UNIX)
engine.connect("/run/docker.sock")
engine.sendall(b"GET %s/containers/json HTTP/1.0\\r\\n\\r\\n" % sys.argv[1].encode())
open("/run/t/answer" + sys.argv[1][1:], "wb").write(engine.makefile("rb").read())
"""


def test_the_readers_of_container_names(cgroups, sandbox, project, build, tmp_path):
    fuzzer = Fuzzer(project, build, tmp_path)
    engines = Engines(sandbox, cgroups, project / "build/packages/unpacked")
    engines.start_docker()
    engines.start_podman()
    pod = "-l io.kubernetes.container.name=web -l io.kubernetes.pod.name=shop"
    identity = engines.docker(f"--network none {pod}", "sleep 600")
    engines.podman("create --name train --network none box:1 sleep 600")
    engines.put("/run/t/ask.py", ASK_DOCKER)
    engines.sh("python3 /run/t/ask.py ''; python3 /run/t/ask.py /v1.0")
    paths = [
        f"/var/lib/moved/containers/{identity}/config.v2.json",
        "/var/lib/store/vfs-containers/containers.json",
        f"/run/docker/runtime-runc/moby/{identity}/state.json",
        "/run/t/answer",
        "/run/t/answerv1.0",
        engines.sh(f"find /run -path '*{identity}/config.json'"),
    ]
    seeds = [Path(f"/proc/{sandbox.init}/root{path}").read_bytes() for path in paths]
    # No kubelet runs here, so CRI's annotations are added to containerd's real bundle.
    notes = {f"io.kubernetes.cri.{key}": "web" for key in ("container-name", "container-type")}
    seeds.append(json.dumps({**json.loads(seeds[-1]), "annotations": notes}).encode())
    seeds += [b'{"data-root": "/var/lib/moved"}', f"shop_default_web-{identity}.log".encode()]
    entries = {f"{kind}_entry" for kind in ("docker", "store", "bundle", "runc", "link", "api")}
    fuzzer.run("metadata", seeds, reaches=entries)
