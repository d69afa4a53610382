"""What is particular to each format."""

import base64

import pytest
from PIL import Image

from boxgraft.data import limits, load_image

CAT = ("cat", 10, 20, 50, 60)
ROW = "0 0.3 0.5 0.4 0.5"


@pytest.fixture(autouse=True)
def picture(folder):
    folder.image("a.jpg")


def coco(*annotations, categories=((1, "cat"),), image_id=1):
    return {
        "images": [{"id": image_id, "file_name": "a.jpg"}],
        "categories": [{"id": id, "name": name} for id, name in categories],
        "annotations": [
            {"id": 0, "image_id": image_id, "category_id": 1, "bbox": [10, 20, 40, 40], **one}
            for one in annotations
        ],
    }


def voc(inner, name="cat"):
    return f"<annotation><object><name>{name}</name>{inner}</object></annotation>"


def bndbox(*corners):
    return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(*corners)


def labelme(*shapes, **rest):
    keys = ("shape_type", "points", "group_id")
    return {"shapes": [{"label": "cat", **dict(zip(keys, shape, strict=False))} for shape in shapes], **rest}


def cvat(shapes):
    return f'<annotations><image name="a.jpg" width="100" height="80">{shapes}</image></annotations>'


SIZE = {"original_width": 100, "original_height": 80}
PERCENT = {"x": 10, "y": 25, "width": 40, "height": 50}
NAMED = {**PERCENT, "rectanglelabels": ["cat"]}


def annotation(*values, **rest):
    return {"result": [{"id": "r", "from_name": "label", "value": value, **SIZE} for value in values], **rest}


def task(*annotations, image="a.jpg"):
    return {"data": {"photo": image, "note": "indoors"}, "annotations": list(annotations)}


CAT_IN_MANY_FORMS = {
    "coco ids from 0 with gaps, an unused parent": (
        "x.json",
        coco({"category_id": 7}, categories=((0, "pets"), (7, "cat"), (90, "dog"))),
    ),
    "coco string ids": ("x.json", coco({}, image_id="img-a")),
    "coco ids of mixed types": ("x.json", coco({"image_id": "1", "category_id": 1.0})),
    "coco quoted numbers": ("x.json", coco({"bbox": ["10", "20", "40", "40.0"]})),
    "coco polygons": (
        "x.json",
        coco({"bbox": [], "segmentation": [[10, 20, 30, 20, 20, 40], [40, 50, 50, 60, 45, 55]]}),
    ),
    "coco mask": ("x.json", coco({"segmentation": {"counts": "abc", "size": [80, 100]}})),
    "coco turned by cvat": ("x.json", coco({"attributes": {"rotation": 90.0}})),
    "voc decimals and spaces": ("a.xml", voc(bndbox(" 11.0 ", "\n21", 50.0, 60))),
    "voc parts": (
        "a.xml",
        voc(f"<part><name>head</name>{bndbox(11, 21, 20, 30)}</part>{bndbox(11, 21, 50, 60)}"),
    ),
    "voc polygon": ("a.xml", voc("<polygon><x1>10</x1><y1>20</y1><x2>50</x2><y2>60</y2></polygon>")),
    "voc turned": (
        "a.xml",
        voc("<robndbox><cx>30</cx><cy>40</cy><w>40</w><h>40</h><angle>3.14159</angle></robndbox>"),
    ),
    "yolo tabs and exponents": ("a.txt", "0.0\t3e-1  0.5\t0.4 0.5 \n\n"),
    "yolo confidence": ("a.txt", f"{ROW} 0.93"),
    "yolo polygon": ("a.txt", "0 0.1 0.25 0.5 0.3 0.3 0.75"),
    "labelme polygon": ("a.json", labelme(("polygon", [[10, 20], [50, 30], [30, 60]]))),
    "labelme before shape types": ("a.json", labelme((None, [[10, 20], [50, 30], [30, 60]]))),
    "labelme circle": ("a.json", labelme(("circle", [[30, 40], [42, 56]]))),
    "labelme four corners": ("a.json", labelme(("rectangle", [[10, 20], [50, 20], [50, 60], [10, 60]]))),
    "labelme pieces": (
        "a.json",
        labelme(
            ("polygon", [[10, 20], [15, 30], [12, 35]], 0), ("polygon", [[40, 50], [50, 60], [45, 58]], 0)
        ),
    ),
    "labelme with a point": ("a.json", labelme(("mask", [[10, 20], [50, 60]]), ("point", [[5, 5]]))),
    "labelme stale path": (
        "a.json",
        labelme(("rectangle", [[10, 20], [50, 60]]), imagePath="..\\old\\x.jpg"),
    ),
    "cvat polygon": ("x.xml", cvat('<polygon label="cat" points="10,20;50,30;30,60"/><tag label="day"/>')),
    "cvat ellipse": ("x.xml", cvat('<ellipse label="cat" cx="30" cy="40" rx="20" ry="20" rotation="30"/>')),
    "cvat mask": ("x.xml", cvat('<mask label="cat" rle="1, 2" left="10" top="20" width="40" height="40"/>')),
    "studio upload": ("x.json", [task(annotation(NAMED), image="/data/upload/3/0a1b2c3d-a.jpg")]),
    "studio signed address": ("x.json", [task(annotation(NAMED), image="s3://bucket/set/a.jpg?Expires=1")]),
    "studio one task": ("x.json", task(annotation(NAMED))),
    "studio separate labels": ("x.json", [task(annotation(PERCENT, {**PERCENT, "labels": ["cat"]}))]),
    "studio polygon": (
        "x.json",
        [task(annotation({"points": [[10, 25], [50, 30], [30, 75]], "polygonlabels": ["cat"]}))],
    ),
    "studio ellipse": (
        "x.json",
        [task(annotation({"x": 30, "y": 50, "radiusX": 20, "radiusY": 25, "ellipselabels": ["cat"]}))],
    ),
    "studio turned about its corner": ("x.json", [task(annotation({**NAMED, "x": 50, "rotation": 90}))]),
    "studio latest": (
        "x.json",
        [task(annotation(NAMED, updated_at="2025-02"), annotation({**NAMED, "x": 0}, updated_at="2025-01"))],
    ),
    "studio ground truth": (
        "x.json",
        [task(annotation(NAMED, ground_truth=True), annotation({**NAMED, "x": 0}, updated_at="2025-01"))],
    ),
    "studio minimal": ("x.json", [{"image": "a.jpg", "id": 1, "label": [NAMED | SIZE], "annotation_id": 4}]),
    "csv any order": ("x.csv", "ymax,Label,X Max,image_path,y_min,xmin\n60,cat,50,a.jpg,20,10\n"),
    "csv from pandas": ("x.csv", ",image,class,x1,y1,x2,y2\n0,a.jpg,cat,10.0,20.0,50.0,60.0\n"),
    "csv from zero": ("x.csv", "image,class,x0,y0,x1,y1\na.jpg,cat,10,20,50,60\n"),
    "csv from makesense": (
        "x.csv",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "cat,10,20,40,40,a.jpg,100,80\n",
    ),
    "csv sizes": ("x.csv", "file,class,x,y,width,height\na.jpg,cat,10,20,40,40\n"),
    "csv centres": ("x.csv", "file,class,cx,cy,w,h\na.jpg,cat,0.3,0.5,0.4,0.5\n"),
    "csv fractions": ("x.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.1,0.5,0.25,0.75\n"),
    "csv from a spreadsheet": (
        "x.csv",
        "My cats;;;;;\n;;;;;\nfilename;class;xmin;ymin;xmax;ymax\na.jpg;cat;10,0;20,000;50;60\n;;;;;\n",
    ),
    "csv tabs": ("x.tsv", "filename\tclass\txmin\tymin\txmax\tymax\na.jpg\tcat\t10\t20\t50\t60\n"),
}


@pytest.mark.parametrize(("file", "content"), CAT_IN_MANY_FORMS.values(), ids=CAT_IN_MANY_FORMS)
def test_one_box_in_many_forms(folder, file, content):
    folder.write("classes.txt", "cat\n")
    folder.write(file, content)
    assert folder.read() == {"a.jpg": [CAT]}
    assert folder.load().classes == ["cat"]


HEADER = "filename,class,xmin,ymin,xmax,ymax\n"
ENTITIES = '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><annotation>&y;</annotation>'


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("x.json", coco({"category_id": 2}), "x.json: annotations[0]: no category has the id 2"),
        ("x.json", coco({"image_id": 2}), "no image has the id 2"),
        ("x.json", coco({}, categories=((1, "cat"), (1, "dog"))), "two categories have the id 1"),
        ("x.json", coco({"bbox": [1, 2, 3]}), "[x, y, width, height]"),
        ("x.json", coco({"bbox": [0.1, 0.2, 0.4, 0.4]}), "give pixels, not fractions"),
        ("x.json", coco({"bbox": None, "segmentation": {"counts": "a"}}), "needs its `size`"),
        ("x.json", '{"images": [{"id": 1, "file_name": "a.j', "x.json: Input data was truncated"),
        pytest.param(
            "x.json", '{"images": [], "categories": [], "x":' + "[" * 10**6, "nested too deep", id="deep"
        ),
        ("x.json", [{"image_id": 1, "bbox": [1, 2, 3, 4]}], "x.json was not recognised"),
        ("a.xml", voc(bndbox("1,5", 2, 30, 40)), "a.xml: xmin is '1,5', not a number"),
        ("a.xml", voc(bndbox("nan", 2, 30, 40)), "not finite"),
        ("a.xml", voc(bndbox(1, 2, 30, 40), name=" "), "a.xml: a box has no class name"),
        ("a.xml", voc(bndbox(1, 2, 30, 40), name="x" * 300), "over 256 characters"),
        ("a.xml", voc(""), "neither <bndbox> nor <polygon>"),
        ("a.xml", "<annotation><object>", "a.xml: no element found: line 1"),
        ("a.xml", ENTITIES, "entities"),
        ("a.xml", voc("<a>" * 100 + "</a>" * 100), "nested too deeply"),
        (
            "a.txt",
            f"{ROW}\n0 30 40 40 40",
            "a.txt, line 2: found 40, which looks like pixels; expected `class",
        ),
        ("a.txt", "0,0.3,0.5,0.4,0.5", "a.txt, line 1: found '0,0.3,0.5,0.4,0.5'; expected `class"),
        ("a.txt", "0 0,3 0,5 0,4 0,5", "a.txt, line 1"),
        ("a.txt", "0 0.3 0.5 0.4", "found 4 values"),
        ("a.txt", "1 0.3 0.5 0.4 0.5", "class 1 is not among the 1"),
        ("a.txt", "-1 0.3 0.5 0.4 0.5", "class -1 is not among"),
        ("a.txt", ROW.encode("utf-16"), "save it as UTF-8"),
        ("a.json", labelme(("star", [[1, 2], [30, 40]])), "can't take a 'star'"),
        ("x.xml", cvat('<box label="cat" xtl="1" ytl="2" xbr="30"/>'), "`ybr` of a <box> is missing"),
        ("x.json", [task(annotation(NAMED, was_cancelled=True))], "none is labelled"),
        ("x.csv", HEADER + "a.jpg,cat,1,2,30,40\na.jpg,cat,1,2,,40", "x.csv, line 3: `xmax` is missing"),
        ("x.csv", HEADER + "a.jpg,cat,1,5,2,30,40", "7 cells under 6 headings"),
        ("x.csv", HEADER.replace(",", ";") + "a.jpg;cat;1;2;1,030;40", "'1,030', which may be a thousand"),
        ("x.csv", HEADER.replace(",", ";") + "a.jpg;cat;1,5;2;1.030;40", "'1.030', which may be a thousand"),
        ("x.csv", "filename,xmin,ymin,xmax,ymax\na.jpg,1,2,30,40", "no column names the class"),
        (
            "x.csv",
            "file,class,x,y,w,h\na.jpg,cat,0.3,0.5,0.4,0.5",
            "--format csv:cxcywh or --format csv:xywh",
        ),
        ("x.csv", (HEADER + "a.jpg,é,1,2,30,40").encode("cp1252"), "save it as UTF-8"),
        ("x.csv", (HEADER + "a.jpg,é,1,2,30,40").encode("utf-16"), "save it as UTF-8"),
        ("x.zip", b"PK", "x.zip: not a whole zip file"),
        ("x.7z", b"7z", "unpack x.7z first"),
    ],
)
def test_what_has_no_one_reading_is_refused(folder, file, content, message):
    folder.write("classes.txt", "cat\n")
    folder.write(file, content)
    assert message in folder.refusal()


@pytest.mark.parametrize(
    ("file", "content", "difficult", "crowd"),
    [
        ("x.json", coco({"iscrowd": 1}, {"bbox": [1, 2, 30, 40]}), False, True),
        ("x.json", coco({"iscrowd": 0.0}), False, False),
        ("x.json", coco({"iscrowd": "0"}), False, False),
        ("x.json", coco({"ignore": 1}), True, False),
        ("a.xml", voc("<difficult>1</difficult>" + bndbox(1, 2, 30, 40)), True, False),
        ("a.xml", voc("<difficult>Unspecified</difficult>" + bndbox(1, 2, 30, 40)), False, False),
        ("x.csv", HEADER.strip() + ",iscrowd\na.jpg,cat,1,2,30,40,True\na.jpg,cat,5,6,30,40,0", False, True),
    ],
)
def test_difficult_and_crowd_boxes_are_kept_but_marked(folder, file, content, difficult, crowd):
    folder.write(file, content)
    [image] = folder.load()
    assert (image.difficult[0], image.crowd[0], image.ignored[0]) == (difficult, crowd, difficult or crowd)


@pytest.mark.parametrize(
    ("file", "content", "box"),
    [
        ("a.xml", voc(bndbox(1, 1, 100, 80)), (0, 0, 100, 80)),
        ("a.xml", voc(bndbox(0, 0, 50, 60)), (0, 0, 50, 60)),
        ("a.txt", "0 0.5 0.5 1.03 0.5", (0, 20, 100, 60)),
        (
            "x.xml",
            cvat('<box label="cat" xtl="10" ytl="30" xbr="50" ybr="50" rotation="90"/>'),
            (20, 20, 40, 60),
        ),
    ],
)
def test_edges_and_turns(folder, file, content, box):
    folder.write("classes.txt", "cat\n")
    folder.write(file, content)
    assert folder.read() == {"a.jpg": [("cat", *box)]}


@pytest.mark.parametrize(
    ("file", "content", "name"),
    [
        ("data.yaml", "names: [no, yes]", "no"),
        ("data.yaml", "names:\n  1: dog\n  0: 010", "010"),
        ("pets.yml", "nc: 1\nnames:\n- cat\ndownload: |\n  import os", "cat"),
        ("obj.names", "traffic light\n", "traffic light"),
        ("classes.txt", "0: cat\n1: dog\n", "cat"),
    ],
)
def test_yolo_names(folder, file, content, name):
    folder.write(file, content)
    folder.write("a.txt", ROW)
    folder.write("compose.yaml", "another tool's: [")
    assert folder.load().classes == [name]


def test_yolo_keypoints_are_not_a_polygon(folder):
    folder.write("data.yaml", "kpt_shape: [2, 2]\nnames: [cat]")
    folder.write("a.txt", f"{ROW} 0.9 0.9 0.8 0.8")
    assert folder.read() == {"a.jpg": [CAT]}


def test_yolo_names_must_exist_and_agree(folder):
    folder.write("a.txt", ROW)
    assert "no names were found" in folder.refusal()
    folder.write("data.yaml", "nc: 3\nnames: [cat dog, bird]")
    assert "`nc` does not match" in folder.refusal()
    folder.write("data.yaml", "names: [cat, dog]")
    folder.write("classes.txt", "dog\ncat")
    assert "number the classes differently" in folder.refusal()
    assert folder.load("data.yaml").classes == ["cat"]


def test_yaml_aliases_are_never_expanded(folder):
    levels = "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(30))
    folder.write("data.yaml", f"l0: &l0 [x]\n{levels}train: *l30\nnc: *l30\nnames: *l30")
    folder.write("a.txt", ROW)
    assert "must be a list of names" in folder.refusal()


def test_labelme_can_hold_its_image(folder):
    content = base64.b64encode((folder.path / "a.jpg").read_bytes()).decode()
    (folder.path / "a.jpg").unlink()
    folder.write("a.json", labelme(("rectangle", [[10, 20], [50, 60]]), imagePath="a.jpg", imageData=content))
    [image] = folder.load()
    assert isinstance(image.source, Image.Image) and load_image(image.source).size == (100, 80)
    assert image.xyxy.tolist() == [[10, 20, 50, 60]]


def test_cvat_tracks_end_where_they_leave(folder):
    folder.image("images/frame_000000.PNG", "images/frame_000001.PNG")
    box = '<box frame="{0}" outside="{0}" xtl="10" ytl="20" xbr="50" ybr="60"/>'
    folder.write(
        "x.xml", f'<annotations><track label="cat">{box.format(0)}{box.format(1)}</track></annotations>'
    )
    assert folder.read() == {"images/frame_000000.PNG": [CAT]}


def test_label_studio_tasks_that_nobody_finished_are_unlabelled(folder):
    folder.image("my cat (2).jpg", "skipped.jpg")
    tasks = [
        task(annotation(NAMED), image="/data/upload/1/0a1b2c3d-my_cat_2.jpg"),
        task(annotation(was_cancelled=True), image="skipped.jpg"),
        {**task(), "predictions": [annotation(NAMED)]},
    ]
    folder.write("x.json", tasks)
    assert folder.read() == {"my cat (2).jpg": [CAT]}
    assert folder.findings() == {"UNLABELLED": 2}


@pytest.mark.parametrize(
    ("limit", "message"),
    [("LABEL_BYTES", "larger than the limit"), ("CLASSES", "2 classes"), ("FILES", "files")],
)
def test_limits(folder, monkeypatch, limit, message):
    folder.write("x.json", coco({}, {"category_id": 2}, categories=((1, "cat"), (2, "dog"))))
    monkeypatch.setattr(limits, limit, 1)
    assert message in folder.refusal()
