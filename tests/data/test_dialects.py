"""The forms that tools and people give to tables, COCO and the smaller formats."""

import csv
import io
import json

import numpy as np
import pytest
from pycocotools import mask

CAT = ("cat", 10, 20, 50, 60)
CORNERS = "xmin,ymin,xmax,ymax"
CARD = "---\ndataset_info:\n  features:\n  - dtype:\n      class_label:\n        names: [dog, cat]\n---"


@pytest.fixture(autouse=True)
def picture(folder):
    folder.image("a.jpg")


def table(*rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def coco(*annotations, **image):
    return {
        "x.json": {
            "images": [{"id": 1, **(image or {"file_name": "a.jpg", "width": 100, "height": 80})}],
            "categories": [{"id": 1, "name": "cat"}],
            "annotations": [{"image_id": 1, "category_id": 1, **one} for one in annotations],
        }
    }


def via(shape=None, **attributes):
    return {
        "filename": "a.jpg",
        "regions": [{"shape_attributes": shape or RECT, "region_attributes": attributes}],
    }


def hub(**fields):
    return {"metadata.jsonl": json.dumps({"file_name": "a.jpg", **fields})}


def ndjson(**annotations):
    lines = [
        {"type": "dataset", "class_names": {"3": "cat"}},
        {"type": "image", "file": "a.jpg", "annotations": annotations},
    ]
    return {"x.ndjson": "\n".join(map(json.dumps, lines))}


RECT = {"name": "rect", "x": 10, "y": 20, "width": 40, "height": 40}
REGION = {"x": 10, "y": 25, "width": 40, "height": 50, "rectanglelabels": ["cat"]}
VIA_3 = {
    "project": {"vid_list": ["1"]},
    "attribute": {"1": {"aname": "animal", "options": {"0": "dog", "1": "cat"}}},
    "file": {"7": {"fname": "a.jpg"}},
    "view": {"1": {"fid_list": ["7"]}},
    "metadata": {"1_x": {"vid": "1", "z": [], "xy": [2, 10, 20, 40, 40], "av": {"1": "1"}}},
}

CAT_IN_MANY_FORMS = {
    "the text column left over": {
        "x.csv": f"filename,breed,score,source,{CORNERS}\na.jpg,cat,0.9,web,10,20,50,60"
    },
    "images under any heading": {"x.csv": f"name,breed,{CORNERS}\na.jpg,cat,10,20,50,60"},
    "a box in one cell": {"x.csv": 'image_id,label,bbox\na,cat,"[10.0, 20.0, 40.0, 40.0]"'},
    "turned in degrees": {"x.csv": "file,class,cx,cy,w,h,angle\na.jpg,cat,30,40,28.284,28.284,45"},
    "turned in radians": {"x.csv": "file,class,cx,cy,w,h,theta\na.jpg,cat,30,40,28.284,28.284,0.7854"},
    "dota with commas": {"a.txt": "10,40,30,20,50,40,30,60,cat,0"},
    "retinanet": {"x.csv": "a.jpg,10,20,50,60,cat", "classes.csv": "cat,0"},
    "retinanet under a title": {"x.csv": "My cats;;;;;\ra.jpg;10,0;20;50;60;cat"},
    "no header, the class second": {"x.csv": "a.jpg,cat,10,20,50,60"},
    "no header, a number last": {"x.csv": "a.jpg,10,20,50,60,1", "classes.txt": "dog\ncat"},
    "no header, a number second": {"x.csv": "a.jpg,1,10,20,50,60", "classes.txt": "dog\ncat"},
    "tensorflow with no header": {"x.csv": "a.jpg,100,80,cat,10,20,50,60"},
    "sku-110k": {"x.csv": "a.jpg,10,20,50,60,cat,100,80"},
    "makesense with no header": {"x.csv": "cat,10,20,40,40,a.jpg,100,80"},
    "automl": {"x.csv": "TRAIN,gs://pets/a.jpg,cat,0.1,0.25,,,0.5,0.75,,"},
    "automl with four corners": {"x.csv": "gs://pets/a.jpg,cat,0.1,0.25,0.5,0.25,0.5,0.75,0.1,0.75"},
    "quoted decimal commas": {"x.csv": f'file,class,{CORNERS}\na.jpg,cat,"10,0",2.0E+01,50 px,\'60'},
    "three decimals": {
        "x.tsv": table(
            ["file", "class", *CORNERS.split(",")],
            ["a.jpg", "cat", "10,000", "20,000", "50,000", "60,000"],
            delimiter="\t",
        )
    },
    "percent": {"x.csv": f"file,class,{CORNERS}\na.jpg,cat,10%,25%,50%,75%"},
    "thousands": {
        "x.csv": f'file,class,{CORNERS},width,height\na.jpg,cat,500,"1,000",2 500,3\'000,"5,000",4000'
    },
    "thousands and decimals": {
        "x.csv": "file;class;x0;y0;x1;y1;width;height\na.jpg;cat;500;1.000;2.500,0;3.000;5.000;4.000"
    },
    "class numbers": {
        "x.csv": f"file,class_id,{CORNERS}\na.jpg,7,10,20,50,60",
        "categories.csv": "id,name\n7,cat",
    },
    "open images": {
        "labels/detections.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax\na,/m/01y,0.1,0.5,0.25,0.75",
        "metadata/classes.csv": "LabelName,DisplayName\n/m/0b,dog\n/m/01y,cat",
    },
    "label studio's table": {
        "x.csv": table(["id", "photo", "tag"], [1, "/data/upload/1/0a1b2c3d-a.jpg", json.dumps([REGION])])
    },
    "label studio's tabs": {
        "x.tsv": table(
            ["image", "bbox"], ["a.jpg", json.dumps([REGION | {"note": "x" * 2**18}])], delimiter="\t"
        )
    },
    "coco turned in radians": coco({"bbox": [30, 40, 40, 40, -1.5707963]}),
    "coco turned in degrees": coco({"bbox": [30, 40, 40, 40, 90]}),
    "coco turned, with its outline": coco(
        {"bbox": [1, 2, 3, 4, 0.5], "segmentation": [[10, 20, 50, 30, 30, 60]]}
    ),
    "coco with a score": coco({"bbox": [10, 20, 40, 40, 0.9]}),
    "coco with four corners": coco({"bbox": [10, 40, 30, 20, 50, 40, 30, 60]}),
    "coco corners, by their area": coco({"bbox": [10, 20, 50, 60], "area": 1600}),
    "coco from detectron2": coco({"bbox": [10, 20, 50, 60], "bbox_mode": 0}),
    "coco nested": coco({"bbox": [[10, 20, 40, 40]]}, filename="a.jpg"),
    "coco by keys": coco({"bbox": {"xmin": 10, "ymin": 20, "xmax": 50, "ymax": 60}}),
    "createml's other spelling": {
        "a.json": [
            {
                "imagefilename": "a.jpg",
                "annotation": [
                    {"label": "cat", "coordinates": {"x": 30, "y": 40, "width": 40, "height": 40}}
                ],
            }
        ]
    },
    "via 1": {"x.json": {"a": {"filename": "a.jpg", "regions": {"0": via(kind="cat")["regions"][0]}}}},
    "via project": {
        "x.json": {"_via_settings": {}, "_via_img_metadata": {"a": via(label="cat", note="asleep")}}
    },
    "via checkbox": {"x.json": {"a": via(kind={"cat": True, "dog": False}, note="")}},
    "via circle": {"x.json": {"a": via({"name": "circle", "cx": 30, "cy": 40, "r": 20}, kind="cat")}},
    "via polygon": {
        "x.json": {
            "a": via(
                {"name": "polygon", "all_points_x": [10, 50, 30], "all_points_y": [20, 30, 60]}, kind="cat"
            )
        }
    },
    "via table": {
        "x.csv": table(
            ["#filename", "region_shape_attributes", "region_attributes"],
            ["a.jpg", json.dumps(RECT), '{"kind": "cat"}'],
        )
    },
    "via 3": {"x.json": VIA_3},
    "hub with a card": hub(objects={"bbox": [[10, 20, 40, 40]], "categories": [1]}) | {"README.md": CARD},
    "hub with a list": hub(objects=[{"bbox": [10, 20, 40, 40], "label": 0}]) | {"classes.txt": "cat"},
    "hub with flat fields": hub(boxes=[[10, 20, 40, 40]], labels=["cat"]),
    "ndjson segments": ndjson(segments=[[3, 0.1, 0.25, 0.5, 0.3, 0.3, 0.75]]),
    "ndjson pose": ndjson(pose=[[3, 0.3, 0.5, 0.4, 0.5, 0.9, 0.9, 2]]),
    "ndjson turned": ndjson(obb=[[3, 0.3, 0.5, 0.4, 0.5, 1.5707963]]),
    "kitti with a score": {
        "label_2/a.txt": "cat 0 0 0 10 20 50 60 0 0 0 0 0 0 0 0.9\n"
        "DontCare -1 -1 -10 1 2 9 9 -1 -1 -1 -1000 -1000 -1000 -10",
        "calib/a.txt": "P0: " + "7.0e+02 " * 12,
    },
    "dota with a header": {
        "labelTxt/a.txt": "imagesource:GoogleEarth\ngsd:null\n10 40 30 20 50 40 30 60 cat"
    },
}


@pytest.mark.parametrize("files", CAT_IN_MANY_FORMS.values(), ids=CAT_IN_MANY_FORMS)
def test_one_box_in_many_forms(folder, files):
    for name, content in files.items():
        folder.write(name, content)
    assert folder.read() == {"a.jpg": [CAT]}
    assert folder.findings().keys() <= {"BOUNDED", "SCALED", "REREAD", "NAMELESS"}


@pytest.mark.parametrize(
    ("files", "message", "format"),
    [
        (
            {"x.csv": f"file,breed,mood,{CORNERS}\na.jpg,cat,calm,10,20,50,60"},
            "csv:breed or --format csv:mood",
            "csv:breed",
        ),
        ({"x.csv": f"file,{CORNERS}\na.jpg,10,20,50,60"}, "--format csv:NAME", "csv:cat"),
        ({"x.json": {"a": via(name="Tom", type="cat")}}, "via:name or --format via:type", "via:type"),
        ({"x.json": {"a": via()}}, "--format via:NAME", "via:cat"),
        (
            hub(objects={"bbox": [[0.3, 0.5, 0.4, 0.5]], "label": ["cat"]}),
            "huggingface:cxcywh",
            "huggingface:cxcywh",
        ),
        (coco({"bbox": [30, 40, 40, 40, 0.0001]}), "coco:xywh,score", "coco:cxcywh,radians"),
    ],
)
def test_a_doubt_is_refused_with_the_way_to_settle_it(folder, files, message, format):
    for name, content in files.items():
        folder.write(name, content)
    assert message in folder.refusal()
    assert folder.read(format=format) == {"a.jpg": [CAT]}


def test_rows_of_pixels_get_no_advice_about_a_list_of_names(folder):
    folder.write("a.txt", "10 40 30 20 50 40 30 60 7 0")
    assert folder.refusal().endswith("if it is DOTA, pass --format dota")
    assert folder.read(format="dota") == {"a.jpg": [("7", *CAT[1:])]}


def test_other_tables_are_neither_boxes_nor_names(folder):
    folder.write("x.csv", f"file,class,{CORNERS}\na.jpg,1,10,20,50,60")
    folder.write("image_labels.csv", "a.jpg,1")
    folder.write("tags.csv", "file,day,night,rain,snow,fog\na.jpg,1,0,0,0,1")
    folder.write("results.csv", "class,Box(P)\ncat,0.9")
    assert folder.read() == {"a.jpg": [("1", *CAT[1:])]}


def test_a_damaged_cell_of_regions_is_not_an_empty_picture(folder):
    folder.write(
        "x.csv",
        table(["annotation_id", "image", "label"], [1, "b.jpg", json.dumps([REGION])], [2, "a.jpg", "#REF!"]),
    )
    assert "x.csv, line 3: JSON is malformed" in folder.refusal()


def test_codes_serve_as_names_only_where_no_file_names_them(folder):
    folder.write("x.csv", f"file,class,{CORNERS}\na.jpg,1,10,20,50,60")
    assert (folder.load().classes, folder.findings()) == (["1"], {"CODES": 1})
    folder.write("classes.txt", "1\n2")
    assert folder.load().classes == ["1"]
    folder.write("classes.txt", "cat")
    assert "class 1 has no name in /classes.txt" in folder.refusal()


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_has_the_bounds_that_cocos_own_tools_give_it(folder, seed):
    chance, pixels = np.random.default_rng(seed), np.zeros((80, 100), np.uint8, order="F")
    pixels[10 * seed :, 7 : 60 + seed] = chance.random((80 - 10 * seed, 53 + seed)) < 0.01**seed + 0.02
    encoded = mask.encode(pixels)
    folder.write(
        "x.json", coco({"segmentation": {**encoded, "counts": encoded["counts"].decode()}})["x.json"]
    )
    x, y, width, height = mask.toBbox(encoded)
    assert folder.read() == {"a.jpg": [("cat", x, y, x + width, y + height)]}


PAINTED = {"bbox": [10, 20, 40, 40], "iscrowd": 1, "segmentation": {"counts": [0], "size": [80, 100]}}


@pytest.mark.parametrize(
    ("annotations", "crowds"),
    [
        ([PAINTED], [False]),
        ([PAINTED, {"bbox": [1, 2, 30, 40]}], [True, False]),
        ([PAINTED | {"attributes": {"occluded": False}}, {"bbox": [1, 2, 30, 40]}], [False, False]),
    ],
)
def test_masks_are_examples_and_crowds_are_not(folder, annotations, crowds):
    folder.write("x.json", coco(*annotations)["x.json"])
    assert folder.load()[0].crowd.tolist() == crowds


def test_kittis_own_layout(folder):
    folder.image(
        *(
            f"{part}/image_{side}/{n}.png"
            for part in ("training", "testing")
            for side in (2, 3)
            for n in (0, 1)
        )
    )
    folder.export("kitti", {f"{n}.png": ((100, 80), [CAT]) for n in (0, 1)}, under="training/label_2/")
    for split, number in (("train", 0), ("val", 1), ("test", 0)):
        folder.write(f"ImageSets/{split}.txt", str(number))
    assert folder.read(prefer=("test", "val")) == {"training/image_2/1.png": [CAT]}
