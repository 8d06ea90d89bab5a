"""Starting PyTorch jobs over gloo. The benchmarks use this file too, through a link."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def variables(address: str = "127.0.0.1", port: int = 0, interface: str = "lo") -> dict[str, str]:
    """What all ranks of one job share. Without a port, it takes a free one on this machine."""
    return {
        "MASTER_ADDR": address,
        "MASTER_PORT": str(port or free_port()),
        "GLOO_SOCKET_IFNAME": interface,
        "OMP_NUM_THREADS": "1",
    }


def command(
    environment: Path, shared: dict[str, str], ranks: int, node: int = 0, nodes: int = 1
) -> list[str]:
    """torchrun for `ranks` ranks on each node. `shared` is from variables(). The script follows."""
    return [
        str(environment / "bin/torchrun"),
        f"--nproc-per-node={ranks}",
        f"--nnodes={nodes}",
        f"--node-rank={node}",
        f"--master-addr={shared['MASTER_ADDR']}",
        f"--master-port={shared['MASTER_PORT']}",
    ]


@contextlib.contextmanager
def running(environment: Path, ranks: int, script: Sequence[object], folder: Path) -> Iterator[None]:
    """Runs a script with its arguments on this machine, in that folder."""
    shared = variables()
    words = [*command(environment, shared, ranks), *map(str, script)]
    env = {**os.environ, **shared}
    with subprocess.Popen(words, cwd=folder, env=env, stderr=subprocess.DEVNULL) as launcher:
        try:
            yield
        finally:
            launcher.terminate()  # torchrun ends its ranks
