"""What --doctor says about each card and its library, and the fix that it gives to each user."""

import os

import pytest

from support.accelerators import C500_BUSES, DEVICES, Server
from support.program import NOBODY
from test_doctor import examine

FIRST, SECOND = C500_BUSES[:2]
RENDER_NODE = {"drm/renderD128/dev": "226:128"}


@pytest.fixture
def server(build, cleanup):
    return cleanup(Server(build))


@pytest.fixture
def doctor(hwtop, server):
    """Each source's status and fix."""

    def run(**how):
        sources = examine(hwtop, *server.options, env=server.env, **how)
        return {name: (source["status"], source["fix"]) for name, source in sources.items()}

    return run


def test_each_card_without_a_driver_gets_its_own_vendors_fix(server, doctor):
    fixes = {
        "10de:20b2": "sudo modprobe nvidia",
        "1002:73bf": "sudo modprobe amdgpu",
        "8086:56a5": "sudo modprobe -a i915 xe",
        "9999:4001": "sudo modprobe metax",
        "1da3:1020": "sudo modprobe habanalabs",
        "19e5:d803": None,
        "abcd:0001": None,
    }
    for bus, ids in zip(C500_BUSES, fixes):
        server.device(bus, ids)
    server.device(C500_BUSES[7], "abcd:0002", "odd")
    seen = doctor()
    assert [seen[f"GPU {index}"] for index in range(7)] == [("not", fix) for fix in fixes.values()]
    assert seen["GPU 7"] == ("partly", None)
    assert seen["GPU 0 library"] == ("absent", None)


@pytest.mark.parametrize(
    "ids, driver, fix",
    [
        ("10de:20b2", "nvidia", "sudo apt-get install libnvidia-ml1"),
        ("9999:4001", "METAX", "LD_LIBRARY_PATH=$MACA_PATH/lib hwtop  # from the MACA SDK"),
        ("19e5:d803", "devdrv_device_driver", "sudo ./Ascend-hdk-*-npu-driver_*.run --full"),
    ],
)
def test_a_missing_library_gets_its_install_command(hwtop, server, doctor, ids, driver, fix):
    server.device(FIRST, ids, driver)
    if hwtop.sample(*server.options)["accelerators"][0]["state"] == "unreadable":
        pytest.skip("needs a machine without this vendor's own library")
    seen = doctor()
    assert (seen["GPU 0"], seen["GPU 0 library"]) == (("partly", fix), ("not", fix))


def test_a_damaged_library_is_not_called_missing(server, doctor):
    server.device(FIRST, "10de:20b2", "nvidia")
    (server.libraries / "libnvidia-ml.so.1").write_bytes(b"not a library")
    assert doctor()["GPU 0 library"] == ("not", None)


def test_a_library_is_not_said_to_work_with_another_driver(server, doctor):
    server.install("nvidia")
    server.device(FIRST, "10de:20b2", "nouveau")
    assert doctor()["GPU 0 library"] == ("absent", None)


@pytest.mark.root
def test_root_is_told_how_to_find_who_can_replace_a_library(server, doctor):
    server.install("metax")
    server.c500(0, FIRST)
    library = server.libraries / "libmxsml.so"
    os.chown(library, NOBODY, NOBODY)
    status, fix = doctor()["GPU 0 library"]
    assert status == "not" and fix.startswith(f"namei -l {library}  # ")


@pytest.mark.root
@pytest.mark.parametrize("ordinary", [False, True])
def test_a_drivers_denial_suggests_sudo_except_to_root(hwtop, server, doctor, ordinary):
    server.install("metax")
    server.c500(0, FIRST, xcore="error 8")
    server.install("ascend")
    server.device(SECOND, "19e5:d803", "devdrv_device_driver", 0x120000)
    fix = f"sudo {hwtop.binary}" if ordinary else None
    assert doctor(ordinary=ordinary)["GPU 0"] == ("partly", fix)
    server.say("library", init="error -8002")
    assert doctor(ordinary=ordinary)["GPU 1 library"] == ("not", fix)


@pytest.mark.root
@pytest.mark.parametrize(
    "private, source",
    [
        ("machine/proc/1/fd", "GPU 0"),
        ("lib/libnvidia-ml.so.1", "GPU 1 library"),
        (f"machine/{DEVICES}/{FIRST}/class", "accelerators"),
        (f"machine/{DEVICES}", "accelerators"),
    ],
)
def test_a_file_that_only_root_may_read_suggests_sudo(hwtop, server, doctor, private, source):
    server.device(FIRST, "8086:56a5", "i915", files=RENDER_NODE)
    server.open(1, 3, "dri/renderD128")
    server.install("nvidia")
    server.device(SECOND, "10de:20b2", "nvidia")
    (server.folder / private).chmod(0o700)
    assert doctor(ordinary=True)[source][1] == f"sudo {hwtop.binary}"


def test_only_a_real_pid_namespace_suggests_sharing_the_hosts(server, doctor, sandbox):
    server.device(FIRST, "8086:56a5", "i915", files=RENDER_NODE)
    server.link("proc/self/ns/pid", "pid:[4026532999]")
    assert doctor()["GPU 0"] == ("partly", None)
    server.remove("proc")
    server.link("proc", "/proc")
    status, fix = doctor(prefix=sandbox.prefix)["GPU 0"]
    assert status == "partly" and "--pid=host" in fix
