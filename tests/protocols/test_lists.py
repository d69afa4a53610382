"""TrainingImage lists in their published layouts."""

import json
from pathlib import Path

import numpy as np
import pytest

from boxgraft.benchmark import GeneralizedFewShot, ShotLists
from boxgraft.data import Dataset, LabelledImage
from boxgraft.errors import BoxgraftError


def image(path, names, difficult=()):
    boxes = np.float32([[20 * place, 0, 20 * place + 10, 10] for place in range(len(names))])
    flags = np.isin(range(len(names)), difficult)
    return LabelledImage(Path(path), 99, 99, boxes, names, flags, np.zeros(len(names), bool))


VOC = Dataset(
    [
        image("VOC2007/JPEGImages/000012.jpg", ["cow", "dog", "cow", "cow"]),
        image("VOC2007/JPEGImages/000017.jpg", ["cow"], difficult=[0]),
        image("VOC2012/JPEGImages/2008_000012.jpg", ["cow", "dog"]),
    ]
)


def listed(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), newline="")
    return ShotLists(folder)


def boxes(dataset):
    return [(one.source.stem, one.without_ignored().names, one.xyxy[:, 0].tolist()) for one in dataset]


def coco(images, annotations=()):
    """`annotations` pairs a place among the images with a box's left edge."""
    return {
        "images": [{"id": 100 + place, "file_name": name} for place, name in enumerate(images)],
        "categories": [{"id": 64, "name": "potted plant"}],
        "annotations": [
            {"image_id": 100 + place, "category_id": 64, "bbox": [x, 0, 10, 10.01]}
            for place, x in annotations
        ],
    }


@pytest.mark.parametrize(("folder", "seed"), [("", 0), ("seed0/", 0), ("seed7/", 7)])
def test_voc_lists_name_images_by_stem(tmp_path, folder, seed):
    paths = "datasets/VOC2012/JPEGImages/2008_000012.jpg\r\n\r\nC:\\voc\\000017.jpg\r\n000017\r\n"
    lists = listed(
        tmp_path,
        {f"{folder}box_3shot_cow_train.txt": paths, f"{folder}box_3shot_dog_train.txt": "2008_000012"},
    )
    drawn = lists.draw(VOC, ["Cow", "dog"], 3, seed)
    assert boxes(drawn) == [("000017", ["cow"], [0]), ("2008_000012", ["cow", "dog"], [0, 20])]


def test_k_boxes_are_chosen_from_images_that_hold_more(tmp_path):
    lists = listed(tmp_path, {f"seed{seed}/box_2shot_cow_train.txt": "000012.jpg" for seed in range(6)})
    draws = [boxes(lists.draw(VOC, ["cow"], 2, seed)) for seed in [*range(6), 0]]
    assert all(names == ["cow", "cow"] for [(_, names, _)] in draws)
    assert draws[0] == draws[-1]
    assert len(set(map(str, draws))) > 1


@pytest.mark.parametrize("name", ["COCO_val2014_{:012}.jpg", "{:012}.jpg"])
def test_coco_lists_name_boxes_and_splits(tmp_path, name):
    everything = Dataset(image(name.format(number), ["potted plant"] * 3) for number in range(3))
    published = [f"COCO_val2014_{number:012}.jpg" for number in range(3)]
    files = {
        "datasplit/trainvalno5k.json": coco(published[1:]),
        "datasplit/5k.json": coco(published[:1]),
        "seed1/full_box_2shot_potted plant_trainval.json": coco(published[2:], [(0, 40), (0, 0)]),
    }
    lists = listed(tmp_path, files)
    training, testing = lists.splits(everything)
    assert (list(training), list(testing)) == (list(everything[1:]), [everything[0]])
    drawn = lists.draw(training, ["potted plant"], 2, 1)
    assert boxes(drawn) == [(everything[2].source.stem, ["potted plant"] * 2, [0, 40])]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"seed1/box_1shot_cow_train.txt": "000012"}, "no list of 1 shots of 'cow'"),
        ({"box_1shot_cow_train.txt": "000012"}, "seed1: can't list"),
        ({"box_1shot_cow_train.txt": "000099.jpg"}, "'000099.jpg' is not among the images"),
        ({"box_1shot_cow_train.txt": ""}, "lists no box of 'cow'"),
        ({"full_box_1shot_cow_trainval.json": "{"}, "trainval.json: "),
        (
            {
                "full_box_1shot_cow_trainval.json": json.dumps(coco(["000012.jpg"], [(0, 20)])).replace(
                    "potted plant", "cow"
                )
            },
            "doesn't have",
        ),
    ],
)
def test_every_list_is_checked_before_training(tmp_path, files, message):
    testing = Dataset([image("test.jpg", ["cow"])])
    with pytest.raises(BoxgraftError, match=message):
        GeneralizedFewShot(VOC, testing, ["cow"], shots=[1], seeds=[0, 1], lists=listed(tmp_path, files))


def test_a_stem_that_two_images_share_is_refused(tmp_path):
    lists = listed(tmp_path, {"box_1shot_cow_train.txt": "000012.jpg"})
    with pytest.raises(BoxgraftError, match="any of 2 images"):
        lists.draw(Dataset([*VOC, image("copy/000012.png", ["cow"])]), ["cow"], 1, 0)
