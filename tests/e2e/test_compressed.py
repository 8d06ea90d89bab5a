"""Replaying recordings that are compressed with gzip or zstd, and the one inside a bundle."""

import gzip
import io
import json
import random
import subprocess
import tarfile

import pytest

from support import logs
from support.logs import TEXT, column
from support.program import PATIENCE
from support.terminal import END, HOME

NAMES = ("--format", "csv", "--columns", "name")


def recording(seconds, host="node"):
    """Its names do not compress, so that it is larger than the buffers that it passes."""
    writer = logs.Writer({"processes": [column("pid"), column("name", TEXT)]}, host, host)
    for second in seconds:
        name = f"step{second}-{random.Random(second).randbytes(1500).hex()}"
        writer.sample(1.7e9 + second, {"processes": [{"pid": 7, "name": name}]}, None, second + 2)
    return writer.data


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", format=tarfile.GNU_FORMAT) as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def bundle(data):
    top = "a-long-name" * 12
    return archive({f"{top}/core": bytes(70001), f"{top}/hwtop/recording.hwtop": data, "z": b"z"})


def in_two_streams(compress):
    return lambda data: compress(data[:9]) + compress(data[9:])


PACKERS = {
    "gzip": gzip.compress,
    "zstd": logs.zstd,
    "joined gzip": in_two_streams(gzip.compress),
    "joined zstd": in_two_streams(logs.zstd),
    "bundle": bundle,
}


def steps(result):
    return [int(line.split(b",step")[1].split(b"-")[0]) for line in result.stdout.split()[1:]]


def from_file_and_pipe(hwtop, path, data):
    path.write_bytes(data)
    return hwtop.run("--replay", path, *NAMES), hwtop.run("--replay", "-", *NAMES, input=data)


@pytest.mark.parametrize("packer", PACKERS)
def test_every_sample_comes_from_a_file_and_from_a_pipe(hwtop, tmp_path, packer):
    for result in from_file_and_pipe(hwtop, tmp_path / "f", PACKERS[packer](recording(range(99)))):
        assert (result.returncode, result.stderr, steps(result)) == (0, b"", list(range(99)))


def test_a_real_bundle_replays(hwtop, machine, tmp_path):
    machine.process(10, "packed")
    made = hwtop.run("--sysroot", machine.root, "-d", 0.1, "-n", 2, "--bundle", tmp_path / "b.tar.gz")
    assert made.returncode == 0, made.stderr
    assert hwtop.print("--replay", tmp_path / "b.tar.gz", "-n", 9, *NAMES).count(",packed") == 2


def test_the_screen_seeks_and_no_file_is_left(hwtop, tmp_path):
    (tmp_path / "f.zst").write_bytes(logs.zstd(recording(range(99))))
    (temporary := tmp_path / "temporary").mkdir()
    screen = hwtop.screen("--replay", tmp_path / "f.zst", env={"TMPDIR": str(temporary)})
    screen.wait("f.zst")
    screen.send("2")
    for key, step in (END, "step98-"), ("[", "step97-"), (HOME, "step0-"):
        screen.send(key)
        screen.wait(step)
    assert not list(temporary.iterdir())


def test_a_folder_may_mix_them_and_a_copy_counts_once(hwtop, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "log.1.zst").write_bytes(logs.zstd(recording(range(0, 3))))
    (folder / "log.2.gz").write_bytes(gzip.compress(recording(range(3, 6))))
    (folder / "copy.gz").write_bytes(gzip.compress(recording(range(6, 8))))
    (folder / "log").write_bytes(recording(range(6, 9)))
    (folder / "old.tar.gz").write_bytes(bundle(recording(range(20, 22))))
    result = hwtop.run("--replay", folder, *NAMES)
    assert steps(result) == list(range(9)) and b"old.tar.gz is an archive; to" in result.stderr

    (folder / "other.gz").write_bytes(gzip.compress(recording([4], "other")))
    lines = hwtop.run("--replay", folder, "--format", "json").stdout.splitlines()
    assert [json.loads(line)["host"] for line in lines] == ["node"] * 5 + ["other"] + ["node"] * 4


@pytest.mark.parametrize("packer", ["gzip", "zstd", "bundle"])
def test_one_that_is_cut_short_gives_its_first_samples_and_says_so(hwtop, tmp_path, packer):
    packed = PACKERS[packer](recording(range(200)))
    for result in from_file_and_pipe(hwtop, tmp_path / "f", packed[: len(packed) * 3 // 4]):
        assert b"ends in the middle of its compressed data" in result.stderr
        assert len(steps(result)) > 50 and steps(result) == list(range(len(steps(result))))


@pytest.mark.parametrize(
    "data, words",
    [
        (gzip.compress(b"some text" * 99), "is compressed, but holds no hwtop recording"),
        (archive({"logs/a": recording([0])}), "is an archive, but no bundle with a recording"),
        (b"\x1f\x8b\x08\xff" + bytes(99), "cannot be unpacked to its end"),
        (logs.zstd(logs.log_header(2)), "needs a newer hwtop"),
    ],
    ids=["text", "archive", "damaged", "newer"],
)
def test_what_holds_no_recording_is_explained(hwtop, tmp_path, data, words):
    for result in from_file_and_pipe(hwtop, tmp_path / "f", data):
        assert result.returncode == 1 and words in result.stderr.decode()


def test_any_damage_ends_in_a_message_and_never_in_a_wrong_sample(hwtop, tmp_path):
    chance = random.Random(1)
    for packer in ["gzip", "zstd", "bundle"] * 4:
        data = bytearray(PACKERS[packer](recording(range(3))))
        data[chance.randrange(4, 600)] ^= 1 << chance.randrange(8)
        (tmp_path / "f").write_bytes(data)
        result = hwtop.run("--replay", tmp_path / "f", *NAMES)
        assert result.returncode in (0, 1) and set(steps(result)) <= {0, 1, 2}
        assert len(steps(result)) == 3 or result.stderr.startswith(b"hwtop: ")


def test_limits_and_the_input_itself_are_protected(hwtop, tmp_path):
    (tmp_path / "bomb").write_bytes(logs.zstd(logs.log_header()) + logs.zstd(bytes(1 << 20)) * 9999)
    result = hwtop.run("--replay", tmp_path / "bomb", env={"TMPDIR": str(tmp_path)})
    assert result.returncode == 1 and b"unpacks to over 100 times its size" in result.stderr

    (path := tmp_path / "f.gz").write_bytes(packed := gzip.compress(recording([0])))
    result = hwtop.run("--replay", path, env={"TMPDIR": "/nonexistent"})
    assert result.returncode == 1 and b"set TMPDIR to another folder" in result.stderr
    assert hwtop.run("--replay", path, "--output", path).returncode == 2
    assert path.read_bytes() == packed


def test_the_run_ends_although_the_pipe_stays_open(hwtop):
    command, env = hwtop.launch(["--replay", "-", "-n", 1, *NAMES])
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdin.write(gzip.compress(recording([0])))
        run.stdin.flush()
        assert run.wait(PATIENCE) == 0 and b"step0-" in run.stdout.read()
