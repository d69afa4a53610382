"""Finding labels, images and splits in the folders that tools and people make."""

import os
from pathlib import Path

import pytest

from boxgraft.data import load_dataset

CAT, DOG = ("cat", 10, 20, 50, 60), ("dog", 10, 20, 50, 60)
ROW = " 0.3 0.5 0.4 0.5"


def sized(boxes):
    return {image: ((100, 80), own) for image, own in boxes.items()}


@pytest.mark.parametrize("layout", ["{kind}/{split}", "{split}/{kind}"])
@pytest.mark.parametrize("stated", ["", "../", "/content/gone/", "C:\\gone\\"])
def test_yolo_splits_come_from_the_end_of_stale_paths(folder, layout, stated):
    config = "path: ../nowhere\nnames: [cat, dog]\n"
    for number, (key, split) in enumerate((("train", "first"), ("val", "second"))):
        folder.image(layout.format(kind="images", split=split) + "/1.jpg")
        folder.write(layout.format(kind="labels", split=split) + "/1.txt", f"{number}{ROW}")
        config += f"{key}: {stated}{layout.format(kind='images', split=split)}\n"
    folder.write("data.yaml", config)
    second = layout.format(kind="images", split="second")
    assert folder.read(split="val") == folder.read("data.yaml", split="val") == {f"{second}/1.jpg": [DOG]}
    assert list(folder.read().values()) == [[CAT]]


@pytest.mark.parametrize("part", ["train", "train/images", "train/labels", "train/labels/1.txt"])
def test_a_part_of_a_yolo_set_finds_the_rest(folder, part):
    folder.write("data.yaml", "names: [cat]")
    folder.image("train/images/1.jpg", "valid/images/1.jpg")
    folder.write("train/labels/1.txt", f"0{ROW}")
    assert folder.read(part) == {"train/images/1.jpg": [CAT]}


def test_a_data_yaml_may_lie_apart_from_its_set(folder):
    folder.image("pets/images/1.jpg")
    folder.write("pets/labels/1.txt", f"0{ROW}")
    folder.write("configs/pets.yaml", "path: ../pets\ntrain: images\nnames: [cat]")
    assert folder.read("configs/pets.yaml") == {"pets/images/1.jpg": [CAT]}


def test_darknet_lists(folder):
    folder.label("yolo", {"1.jpg": [CAT], "2.jpg": [DOG]}, under="obj/")
    folder.write("train.txt", "data/obj/1.jpg\n")
    folder.write("valid.txt", "D:\\darknet\\obj\\2.jpg\n")
    assert folder.read() == {"obj/1.jpg": [CAT]}
    assert folder.read(split="val") == {"obj/2.jpg": [DOG]}


def test_the_voc_devkit(folder):
    folder.image(*(f"VOC2007/JPEGImages/{n}.jpg" for n in (1, 2, 3, 4)), "VOC2007/SegmentationClass/1.png")
    folder.export(
        "voc", sized({"1.jpg": [CAT], "2.jpg": [DOG], "3.jpg": [DOG]}), under="VOC2007/Annotations/"
    )
    for name, content in {"train": "1", "val": "2", "trainval": "1\n2", "cat_val": "1 1\n2 -1"}.items():
        folder.write(f"VOC2007/ImageSets/Main/{name}.txt", content)
    folder.write("VOC2007/ImageSets/Segmentation/train.txt", "2")
    assert folder.read() == {"VOC2007/JPEGImages/1.jpg": [CAT]}
    assert folder.load().summary.splits == ("train", "trainval", "val")
    assert folder.findings() == {"UNLABELLED": 1, "NO_SPLIT": 1}


def test_the_coco_download(folder):
    for split, box in (("train2017", CAT), ("val2017", DOG)):
        folder.image(f"{split}/1.jpg")
        [file] = folder.export("coco", sized({"1.jpg": [box]}), under="annotations/")
        file.rename(file.with_name(f"instances_{split}.json"))
        folder.write(
            f"annotations/captions_{split}.json", {"images": [], "annotations": [{"caption": "A pet"}]}
        )
    assert folder.read() == {"train2017/1.jpg": [CAT]}
    assert folder.read("annotations/instances_val2017.json") == {"val2017/1.jpg": [DOG]}
    assert folder.findings() == {}


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("x.csv", "file,class,x0,y0,x1,y1\ntrain/1.jpg,cat,10,20,50,60\ntest/1.jpg,dog,10,20,50,60"),
        ("x.csv", "file,class,x0,y0,x1,y1,split\n1.jpg,cat,10,20,50,60,train\n1.jpg,dog,10,20,50,60,TEST"),
        (
            "annotations.xml",
            '<annotations><image name="1.jpg" subset="Train">'
            '<box label="cat" xtl="10" ytl="20" xbr="50" ybr="60"/>'
            '</image><image name="1.jpg" subset="Test"><box label="dog" xtl="10" ytl="20" xbr="50" ybr="60"/>'
            "</image></annotations>",
        ),
    ],
)
def test_one_file_may_hold_several_splits(folder, file, content):
    folder.image("train/1.jpg", "test/1.jpg")
    folder.write(file, content)
    assert folder.read() == {"train/1.jpg": [CAT]}
    assert folder.read(split="test") == {"test/1.jpg": [DOG]}


def test_what_is_not_held_out_is_for_training(folder):
    folder.label("voc", {"1.jpg": [CAT]})
    folder.label("voc", {"2.jpg": [DOG]}, under="test/")
    assert folder.read() == {"1.jpg": [CAT]}


def test_a_photo_of_a_train_is_no_split(folder):
    folder.label("voc", {"train_01.jpg": [CAT], "test.jpg": [DOG]})
    assert len(folder.read()) == 2
    assert "it has no splits" in folder.refusal(split="test")


def test_two_formats_are_settled_by_the_flag(folder):
    folder.label("voc", {"1.jpg": [CAT]})
    folder.label("yolo", {"1.jpg": [DOG]})
    assert "voc (1.xml)" in folder.refusal() and "--format yolo or --format voc" in folder.refusal()
    assert folder.read(format="yolo") == {"1.jpg": [DOG]}
    assert "the formats are coco" in folder.refusal(format="tfrecord")


def test_two_versions_of_the_labels_are_not_mixed(folder):
    [first] = folder.label("coco", {"1.jpg": [CAT]})
    first.rename(first.with_name("old.json"))
    folder.label("coco", {"1.jpg": [DOG]})
    assert "labelled differently by" in folder.refusal()
    assert folder.read("old.json") == {"1.jpg": [CAT]}


def test_a_stale_filename_does_not_win_over_the_files_own_name(folder):
    one, _ = folder.label("voc", {"1.jpg": [CAT], "2.jpg": [DOG]})
    one.write_text(one.read_text().replace("1.jpg", "2.jpg"))
    assert folder.read() == {"1.jpg": [CAT], "2.jpg": [DOG]}
    (folder.path / "1.jpg").unlink()
    assert folder.read() == {"2.jpg": [DOG]}


def test_two_images_of_one_stem_are_not_guessed_between(folder):
    folder.label("yolo", {"1.jpg": [CAT]})
    folder.image("1.png")
    assert "could be 1.jpg or 1.png" in folder.refusal()


@pytest.mark.parametrize(("format", "file"), [("voc", "2.xml"), ("labelme", "2.json")])
def test_an_emptied_label_file_is_an_error_not_an_unlabelled_image(folder, format, file):
    folder.label(format, {"1.jpg": [CAT], "2.jpg": [CAT]})
    folder.write(file, "")
    assert file in folder.refusal()


def test_links_are_followed_but_not_round_a_loop(folder):
    folder.image("store/1.jpg")
    folder.export("voc", sized({"1.jpg": [CAT]}), under="set/labels/")
    (folder.path / "set/images").symlink_to(folder.path / "store")
    (folder.path / "set/again").symlink_to(folder.path / "set")
    assert folder.read("set") == {"set/images/1.jpg": [CAT]}


def test_images_are_not_sought_in_other_projects(folder):
    folder.export("voc", sized({"1.jpg": [CAT]}), under="pet_labels/")
    folder.image("car_images/1.jpg")
    assert "looked for" in folder.refusal("pet_labels")
    folder.image("pet_images/1.jpg")
    assert folder.read("pet_labels") == folder.read() == {"pet_images/1.jpg": [CAT]}


def test_paths_that_hold_no_set(folder):
    assert "No such file" in folder.refusal("gone")
    assert "no labels found" in folder.refusal()
    folder.image("1.jpg")
    assert "images need their boxes" in folder.refusal("1.jpg")


@pytest.mark.skipif("BOXGRAFT_DATA" not in os.environ, reason="BOXGRAFT_DATA names the folder of real sets")
@pytest.mark.parametrize(
    ("name", "split", "images", "boxes", "classes"),
    [
        ("voc", "val", 900, 2683, 20),
        ("bccd", None, 11, 154, 3),
        ("bccd", "val", 281, 3787, 3),
        ("aquarium", None, 30, 178, 7),
        ("aquarium", "test", 63, 582, 7),
        ("chess", None, 17, 276, 12),
        ("chess", "test", 29, 376, 12),
    ],
)
def test_real_sets(name, split, images, boxes, classes):
    dataset = load_dataset(Path(os.environ["BOXGRAFT_DATA"], name), split)
    assert (len(dataset), dataset.summary.boxes, len(dataset.classes)) == (images, boxes, classes)


@pytest.mark.parametrize(
    ("format", "images", "labels", "lists"),
    [("yolo", "IMAGES", "LABELS", ""), ("voc", "JPEGIMAGES", "ANNOTATIONS", "IMAGESETS/MAIN/")],
)
def test_the_case_of_file_names_does_not_matter(folder, format, images, labels, lists):
    folder.image(f"{images}/A.JPG", f"{images}/B.JPG")
    for file in folder.export(format, sized({"a.jpg": [CAT], "b.jpg": [DOG]}), under=f"{labels}/"):
        file.rename(file.with_name(file.name.upper()))
    folder.write(f"{lists}TRAIN.TXT", "images/a.jpg")
    folder.write(f"{lists}VAL.TXT", "images/b.jpg")
    assert folder.read(split="val") == {f"{images}/B.JPG": [DOG]}
    assert len(folder.read(images)) == 2


def scored(folder, part="", **options):
    images = folder.load(part, **options).with_background()
    return [image.source.relative_to(folder.path).as_posix() for image in images if not image.names]


def test_a_yolo_image_with_no_label_file_is_background_in_scoring(folder):
    folder.write("data.yaml", "names: [cat]")
    for split in ("train", "val"):
        folder.image(f"images/{split}/cat.jpg", f"images/{split}/lawn.jpg", f"images/{split}/more/road.jpg")
        folder.write(f"labels/{split}/cat.txt", f"0{ROW}")
    folder.image("images/test/unknown.jpg", "runs/val/drawn.jpg")
    assert list(folder.read()) == ["images/train/cat.jpg"]
    assert scored(folder, split="val") == ["images/val/lawn.jpg", "images/val/more/road.jpg"]
    assert scored(folder, "data.yaml", split="val") == scored(folder, split="val")
    assert len(scored(folder, split="all")) == 4
    assert scored(folder, "labels/val/cat.txt") == []
    summary = folder.load().with_background().summary
    assert (summary.empty, summary.unlabelled) == (2, 0)


def test_background_follows_the_lists_of_a_split(folder):
    folder.label("yolo", {"1.jpg": [CAT], "2.jpg": [CAT]}, under="obj/")
    folder.image("obj/3.jpg", "obj/4.jpg", "obj/5.jpg")
    folder.write("train.txt", "obj/1.jpg\nobj/3.jpg")
    folder.write("val.txt", "obj/2.jpg\nobj/4.jpg")
    assert scored(folder, split="val") == ["obj/4.jpg"]


def test_only_yolo_takes_no_label_file_for_nothing(folder, format):
    folder.label(format, {"1.jpg": [CAT]})
    folder.image("2.jpg")
    assert scored(folder) == ["2.jpg"] * (format == "yolo")
