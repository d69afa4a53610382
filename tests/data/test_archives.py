"""A zip reads as the folder that it holds, and writes nothing but its temporary copy."""

import shutil
import stat
import tempfile
import zipfile

import pytest

from boxgraft.data import archives, limits, load_dataset, load_image

CAT = ("cat", 10, 20, 50, 60)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (scratch := tmp_path / "deep" / "scratch").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    return scratch


def pack(folder, name="export.zip", rename=str, pattern="*"):
    """Move the folder's files into a zip."""
    with zipfile.ZipFile(folder.path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.path.rglob(pattern):
            if file.is_file() and file.suffix != ".zip":
                archive.writestr(rename(file.relative_to(folder.path).as_posix()), file.read_bytes())
                file.unlink()
    return folder.path / name


def contents(dataset):
    return [(load_image(image.source).size, image.names, image.xyxy.tolist()) for image in dataset]


ONE_CAT = [((100, 80), ["cat"], [[10, 20, 50, 60]])]


def test_every_format_reads_from_a_zip(folder, format):
    folder.label(format, {"é.jpg": [CAT]}, under="train/")
    folder.label(format, {"é.jpg": [CAT, ("dog", 1, 2, 30, 40)]}, under="valid/")
    pack(folder, "Pets.v1.zip", lambda name: f"pets\\{name}".replace("/", "\\"))
    assert contents(folder.load("Pets.v1.zip")) == contents(folder.load()) == ONE_CAT
    assert folder.load(split="val").classes == ["cat", "dog"]


def test_images_may_lie_beside_the_zip_or_in_another(folder, format):
    folder.export(format, {"a.jpg": ((100, 80), [CAT])})
    pack(folder, "labels.zip")
    folder.image("images/a.jpg")
    assert contents(folder.load("labels.zip")) == contents(folder.load()) == ONE_CAT
    pack(folder, "images.zip")
    assert contents(folder.load()) == ONE_CAT


def test_a_mac_does_not_mark_its_names_as_utf_8(folder):
    folder.label("coco", {"é.jpg": [CAT]})
    file = pack(folder, rename=lambda name: name.replace("é", "@@"))
    file.write_bytes(file.read_bytes().replace(b"@@.jpg", "é.jpg".encode()))
    assert contents(folder.load()) == ONE_CAT


def test_nothing_is_written_outside_the_temporary_folder(folder, tmp_path, scratch):
    folder.label("voc", {"a.jpg": [CAT]})
    with zipfile.ZipFile(file := pack(folder), "a") as archive:
        link = zipfile.ZipInfo("door")
        link.external_attr = stat.S_IFLNK << 16
        archive.writestr(link, str(tmp_path))
        for name in ("../../../up.bin", "..\\..\\..\\back.bin", f"{tmp_path}/whole.bin", "door/through.bin"):
            archive.writestr(name, "x")
    assert contents(load_dataset(file)) == ONE_CAT
    [home] = scratch.iterdir()
    assert [one.is_relative_to(home / "export") for one in tmp_path.rglob("*.bin")] == [True] * 4


def test_a_zip_is_unpacked_once_unless_it_changes(folder, scratch):
    folder.label("voc", {"a.jpg": [CAT]})
    file = pack(folder)
    assert load_dataset(file)[0].source == load_dataset(file)[0].source
    folder.label("voc", {"a.jpg": [CAT], "b.jpg": [CAT]})
    assert len(load_dataset(pack(folder))) == 2
    archives.discard()
    assert not any(scratch.iterdir())


def test_refusals_name_the_zip_and_leave_nothing(folder, scratch, monkeypatch):
    folder.write("a.txt", bytes(10**6))
    file = pack(folder)
    monkeypatch.setattr(limits, "ZIP_BYTES", 10)
    assert "the limit for a zip of its size" in folder.refusal()
    monkeypatch.setattr(limits, "ZIP_BYTES", 10**7)
    full = shutil.disk_usage(scratch)._replace(free=10)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: full)
        assert "set TMPDIR" in folder.refusal()
    file.write_bytes(file.read_bytes()[:-30])
    assert "/export.zip: not a whole zip file" in folder.refusal()
    assert not any(scratch.iterdir())

    folder.image("a.jpg")
    folder.write("a.xml", "<annotation>")
    pack(folder)
    assert folder.refusal().startswith("/export.zip/a.xml: ")
