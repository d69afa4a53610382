"""Class numbers get their own names, or the set is refused."""

import pytest

from boxgraft.data import load_dataset
from boxgraft.data.formats.legend import find_legend
from boxgraft.data.names import as_names
from boxgraft.errors import BoxgraftError


def label(folder, *numbers, file="labels/a.txt"):
    folder.image(file.replace("labels", "images").replace("txt", "jpg"))
    folder.write(file, "".join(f"{number} 0.{n + 2} 0.5 0.1 0.1\n" for n, number in enumerate(numbers)))


def notes(**ids):
    return {"categories": [{"id": id, "name": name} for name, id in ids.items()], "info": {"year": 2026}}


@pytest.mark.parametrize(
    ("files", "numbers", "names"),
    [
        ({"DATA.YAML": "names: [cat, dog]"}, (0, 1), "cat dog"),
        ({"classes.TXT": "cat\ndog"}, (0, 1), "cat dog"),
        ({"labels/Obj.NAMES": "cat\ndog", "labels/coco.names": "person"}, (0, 1), "cat dog"),
        ({"images/classes.txt": "cat\ndog"}, (0, 1), "cat dog"),
        ({"classes.txt": "dog\ncat", "notes.json": notes(dog="1", cat="0")}, (0, 1), "cat dog"),
        ({"classes.txt": "cat\ndog", "notes.json": notes(cat=1, dog=7)}, (1,), "cat"),
        ({"notes.json": notes(cat=3, dog=1)}, (3, 1), "cat dog"),
        ({"classes.txt": "cat\ndog", "notes.json": {"todo": "more dogs"}}, (0, 1), "cat dog"),
        ({"data.yaml": "names: [Cat]", "labels/classes.txt": "cat\ndog"}, (0, 1), "cat dog"),
        ({"classes.txt": "1 dog\n0 cat"}, (0, 1), "cat dog"),
        ({"classes.txt": "dog: 1\ncat: 0"}, (0, 1), "cat dog"),
        ({"classes.txt": "1 cat\n2 dog"}, (1, 2), "cat dog"),
        ({"classes.txt": "1. cat\n2. dog"}, (0, 1), "cat dog"),
        ({"classes.txt": "15,cat\n16,dog"}, (15, 16), "cat dog"),
        ({"classes.txt": "1 euro\n2 euro"}, (1,), "2 euro"),
        ({"classes.txt": "cat\n\ndog\ncow"}, (0, 3), "cat cow"),
        ({"classes.txt": "cat\n\ndog\ncow"}, (0, 1), "cat dog"),
        ({"classes.txt": "cat\n\ndog\n\ncow\n\n"}, (0, 2), "cat cow"),
        ({"classes.txt": "# my pets\ncat\ndog"}, (0, 1), "cat dog"),
        ({"classes.txt": "__background__\ncat\ndog"}, (1, 2), "cat dog"),
        ({"labels.txt": "__ignore__\n_background_\ncat\ndog"}, (0, 1), "cat dog"),
    ],
)
def test_numbers_get_their_names(folder, files, numbers, names):
    label(folder, *numbers)
    for name, content in files.items():
        folder.write(name, content)
    assert " ".join(folder.load()[0].names) == names
    assert " ".join(map(find_legend(folder.path / "labels").name, numbers)) == names


@pytest.mark.parametrize(
    ("files", "numbers", "message"),
    [
        ({"data.yaml": "names: [cat, dog]", "labels/classes.txt": "dog\ncat"}, (0,), "0 is 'dog' or 'cat'"),
        ({"data.yaml": "names: [cat, dog]", "images/classes.txt": "dog\ncat"}, (0,), "0 is 'dog' or 'cat'"),
        ({"data.yaml": "names: [dog, cat]", "notes.json": notes(dog=1, cat=0)}, (0,), "0 is 'cat' or 'dog'"),
        ({"classes.txt": "cat\ndog", "pets.names": "cat\ncow"}, (0,), "1 is 'dog' or 'cow'"),
        ({"notes.json": notes(cat=0, dog=0)}, (0,), "two categories have the id 0"),
        ({"classes.txt": "1 cat\n2 dog"}, (1,), "class 1 is 'dog' or 'cat'"),
        ({"classes.txt": "cat\n\ndog\ncow"}, (0, 2), "class 2 is 'cow' or 'dog'"),
        ({"classes.txt": "cat\ndog"}, (1, 2), "if the labels count from 1"),
        ({"data.yaml": 'names: ["c\\ud800t"]'}, (0,), "'c\\ud800t' is not valid Unicode"),
    ],
)
def test_names_in_doubt_are_refused(folder, files, numbers, message):
    label(folder, *numbers)
    for name, content in files.items():
        folder.write(name, content)
    assert message in folder.refusal()


def test_every_split_has_a_say_in_the_numbering(folder):
    label(folder, 1, file="labels/train/a.txt")
    label(folder, 2, file="labels/val/b.txt")
    folder.write("classes.txt", "1 cat\n2 dog")
    assert folder.load().classes == ["cat"]


def test_a_lone_surrogate_is_refused_wherever_a_name_comes_in(folder):
    folder.image("a.jpg")
    with pytest.raises(BoxgraftError, match="lone surrogate"):
        load_dataset((folder.path / "a.jpg", [1, 2, 30, 40], "c\udce4t"))
    with pytest.raises(BoxgraftError, match="lone surrogate"):
        as_names(["cat", "c\udce4t"])


def test_counting_from_one_shows_in_another_split(folder):
    label(folder, 1, file="labels/train/a.txt")
    label(folder, 2, file="labels/val/b.txt")
    folder.write("classes.txt", "cat\ndog")
    assert "if the labels count from 1" in folder.refusal()
