"""The rule behind every output, on plain files."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from boxgraft.errors import BoxgraftError
from boxgraft.files import Derived, Output, replacing


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(out, content=b"new"):
    with out.writing() as scratch:
        scratch.write_bytes(content)


def contents():
    return sorted(path.read_bytes() for path in Path().iterdir())


def picture(format):
    Image.radial_gradient("L").save(file := io.BytesIO(), format)
    return file.getvalue()


@pytest.mark.parametrize("format", ["jpeg", "png", "mp4", "onnx", "pdf", "html", "svg"])
def test_a_derived_file_is_replaced_only_as_boxgraft_left_it(format):
    write(Derived("a", format), b"first" * 9)
    write(Derived("a", format), b"second" * 9)
    sealed = Path("a").read_bytes()
    assert sealed.startswith(b"second")
    for other in (b"x", b"theirs" * 99, b"S" + sealed[1:], sealed + b"\n"):
        Path("a").write_bytes(other)
        with pytest.raises(BoxgraftError, match="--overwrite"):
            Derived("a", format)
        write(Derived("a", format, overwrite=True), b"third" * 9)
        assert Path("a").read_bytes().startswith(b"third")


@pytest.mark.parametrize(("format", "marker"), [("jpeg", 2), ("png", 12)])
def test_a_sealed_picture_is_the_same_picture_and_ends_as_its_format_must(format, marker):
    write(Derived("a", format), plain := picture(format))
    with Image.open("a") as sealed:
        sealed.verify()
    with Image.open("a") as sealed:
        assert sealed.tobytes() == Image.open(io.BytesIO(plain)).tobytes()
    assert Path("a").read_bytes().endswith(plain[-marker:])


@pytest.mark.parametrize("target", ["photo", "absent"])
def test_nothing_is_written_through_a_link(target):
    Path("photo").write_bytes(b"old")
    Path("link").symlink_to(target)
    with pytest.raises(BoxgraftError, match=f"is a link to {target}"):
        Derived("link", "html")
    write(Output("link", overwrite=True))
    assert contents() == [b"new", b"old"] and Path("link").read_bytes() == b"new"


def test_only_the_folder_that_the_user_named_may_be_a_link():
    Path("real").mkdir()
    Path("elsewhere").mkdir()
    Path("out").symlink_to("real")
    Path("out/sub").symlink_to("../elsewhere")
    write(Output("out/a", within=Path("out")))
    with pytest.raises(BoxgraftError, match="is a link out of out"):
        Output("out/sub/a", within=Path("out"), overwrite=True)


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_runs_that_race_one_wins_and_every_result_is_kept(overwrite):
    if overwrite:
        Path("a.json").write_bytes(b"old")
    outputs = [Output("a.json", overwrite=overwrite) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        runs = [pool.submit(write, out, b"run" * (n + 2)) for n, out in enumerate(outputs)]
    refusals = [str(run.exception()) for run in runs if run.exception()]
    assert len(refusals) == 5
    assert all(Path(refusal.split()[-1]).exists() for refusal in refusals)
    assert contents() == [b"run" * (n + 2) for n in range(6)]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(mode):
    Path("a").touch()
    Path("a").chmod(mode)
    with replacing(Path("a")) as scratch:
        assert not scratch.stat().st_mode & 0o077 & ~mode
    assert Path("a").stat().st_mode & 0o777 == mode


def test_the_scratch_file_of_a_killed_run_is_cleared_and_that_of_a_live_one_is_not():
    start = "from pathlib import Path; from boxgraft.files import replacing\nwith replacing(Path('{}')): "
    live = [sys.executable, "-c", start.format("live") + "print(flush=True); input()"]
    with subprocess.Popen(live, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        subprocess.run([sys.executable, "-c", start.format("dead") + "import os; os._exit(9)"])
        Path(".theirs.part").touch()
        assert len(list(Path().glob(".*.part"))) == 3
        write(Output("a"))
        other.communicate(b"\n")
    assert sorted(path.name for path in Path().iterdir()) == [".theirs.part", "a", "live"]
