"""A user's mistake gets one line and an exit status, and costs no file."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMANDS = ["demo", "learn", "detect", "evaluate", "train", "forget", "info", "benchmark", "cache"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert command in cli("--help").out
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert f"boxgraft {command}" in out


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("lern", "lern"),
        ("learn photos", "--out"),
        ("learn photos --out m --shots 0", "--shots"),
        ("learn photos --out m --seed -1", "--seed"),
        ("learn photos --out m --classes", "--classes"),
        ("learn photos --out m --colour red", "--colour"),
        ("detect starter", "INPUT"),
        ("detect starter a.jpg --threshold 50", "--threshold"),
        ("detect starter a.jpg --threshold nan", "--threshold"),
        ("forget starter --out m", "NAME"),
        ("benchmark photos --voc-split 4", "--voc-split"),
        ("benchmark photos --novel a --shots 1 0", "--shots"),
        ("benchmark photos --novel a --method grafft", "--method"),
        ("cache empty", "empty"),
    ],
)
def test_bad_arguments(cli, line, reason):
    assert cli(*line.split()).refused(reason, status=2)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("learn --out m", "nothing to learn from"),
        ("learn absent --out m", "absent"),
        ("learn photos --out m --base absent.safetensors", "absent.safetensors"),
        ("learn photos --out m --split val", "no split 'val'"),
        ("learn photos --out m --format pascal", "pascal"),
        ("learn photos --out photos", "is a folder"),
        ("learn photos --out photos/0.png/m", "can't write"),
        ("learn photos --out photos/labels.json", "--overwrite"),
        ("train photos --out photos/0.png", "--overwrite"),
        ("detect starter absent.jpg --coco found.json", "absent.jpg"),
        ("detect starter photos --draw photos/0.png/out", "can't write"),
        ("detect photos/0.png photos", "0.png"),
        ("evaluate absent.safetensors photos", "absent.safetensors"),
        ("info absent", "absent"),
        ("info photos/0.png", "0.png"),
        ("info starter --draw out", "--draw"),
        ("benchmark photos", "--voc-split"),
        ("benchmark photos --voc-split 1 --novel blob", "--voc-split"),
        ("benchmark photos --novel blob", "separate training and test splits"),
        ("benchmark photos --novel blob --base starter --save-base m", "--save-base"),
        ("demo --out photos/0.png", "a folder is needed"),
    ],
)
def test_bad_input_is_refused_and_changes_no_file(cli, photos, line, reason):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    photos()
    before = files()
    assert cli(*line.split()).refused(reason)
    assert files() == before


def test_a_special_file_is_never_replaced(cli, photos):
    os.mkfifo("pipe")
    assert cli("learn", photos(), "--out", "pipe", "--overwrite").refused("neither a regular file")


@pytest.mark.parametrize(
    ("failure", "reason", "status"),
    [
        (KeyboardInterrupt(), "interrupted", 130),
        (MemoryError(), "out of memory", 1),
        (OSError(errno.ENOSPC, "No space left on device", "big.bin"), "big.bin: No space left", 1),
    ],
)
def test_trouble_during_the_work(cli, monkeypatch, failure, reason, status):
    def fail(*arguments, **keywords):
        raise failure

    monkeypatch.setattr("boxgraft.data.load_dataset", fail)
    assert cli("info", "photos").refused(reason, status)


def test_a_file_name_stays_text(cli):
    assert cli("info", "[red]\x1b[2J\n").refused(r"[red]\x1b[2J\n")


def program(*arguments, **settings):
    command = [sys.executable, "-m", "boxgraft", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **settings)


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = program("cache", stdout=pipe)
    assert (done.returncode, len(done.stderr.splitlines())) == (141, 1)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output():
    with Path("/dev/full").open("w") as full:
        done = program("cache", stdout=full)
    assert (done.returncode, done.stderr) == (1, "boxgraft: No space left on device\n")


def test_a_terminal_that_lacks_the_letters_of_a_name(photos):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = program("info", photos(names=["猫"]), stdout=subprocess.PIPE, env=environment)
    assert done.returncode == 0
    assert r"\u732b" in done.stdout
