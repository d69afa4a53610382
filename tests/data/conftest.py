"""A scratch set, and each label format as its usual tool exports it."""

import csv
import io
import json
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pytest
from PIL import Image

from boxgraft.data import FORMATS, load_dataset
from boxgraft.errors import BoxgraftError

# An exporter takes {image name: (stated size, [(name, x0, y0, x1, y1)])} and gives {file name: content}.


def names_in(labels):
    return sorted({box[0] for _, boxes in labels.values() for box in boxes})


def stem(image):
    return image.rpartition(".")[0]


def coco(labels):
    names = names_in(labels)
    images, annotations = [], []
    for number, (image, ((width, height), boxes)) in enumerate(labels.items()):
        images.append({"id": number, "file_name": image, "width": width, "height": height})
        for name, x0, y0, x1, y1 in boxes:
            box = {"image_id": number, "category_id": names.index(name), "bbox": [x0, y0, x1 - x0, y1 - y0]}
            annotations.append({"id": len(annotations), "iscrowd": 0, "segmentation": [], **box})
    categories = [{"id": number, "name": name, "supercategory": "none"} for number, name in enumerate(names)]
    return {
        "_annotations.coco.json": {"images": images, "annotations": annotations, "categories": categories}
    }


def voc(labels):
    def thing(name, x0, y0, x1, y1):
        x0, x1 = x0 + (x0 < x1), x1 + (x1 < x0)
        y0, y1 = y0 + (y0 < y1), y1 + (y1 < y0)
        return (
            f"\t<object>\n\t\t<name>{escape(name)}</name>\n\t\t<difficult>0</difficult>\n\t\t<bndbox>"
            f"<xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox>\n\t</object>\n"
        )

    return {
        f"{stem(image)}.xml": (
            f"<annotation>\n\t<filename>{escape(image)}</filename>\n\t<path>C:\\old\\{escape(image)}</path>\n"
            f"\t<size><width>{width}</width><height>{height}</height><depth>3</depth></size>\n"
            f"{''.join(thing(*box) for box in boxes)}</annotation>\n"
        )
        for image, ((width, height), boxes) in labels.items()
    }


def yolo(labels):
    names = names_in(labels)
    files = {"classes.txt": "".join(f"{name}\n" for name in names)}
    for image, ((w, h), boxes) in labels.items():
        files[f"{stem(image)}.txt"] = "".join(
            f"{names.index(name)} {(x0 + x1) / 2 / w:f} {(y0 + y1) / 2 / h:f}"
            f" {(x1 - x0) / w:f} {(y1 - y0) / h:f}\n"
            for name, x0, y0, x1, y1 in boxes
        )
    return files


def labelme(labels):
    return {
        f"{stem(image)}.json": {
            "version": "5.5.0",
            "flags": {},
            "shapes": [
                {"label": name, "points": [[x0, y0], [x1, y1]], "group_id": None, "shape_type": "rectangle"}
                for name, x0, y0, x1, y1 in boxes
            ],
            "imagePath": image.rpartition("/")[2],
            "imageData": None,
            "imageHeight": height,
            "imageWidth": width,
        }
        for image, ((width, height), boxes) in labels.items()
    }


def cvat(labels):
    images = "".join(
        f'<image id="0" name={quoteattr(image)} width="{width}" height="{height}">\n'
        + "".join(
            f'<box label={quoteattr(name)} occluded="0" xtl="{x0}" ytl="{y0}" xbr="{x1}" ybr="{y1}"></box>\n'
            for name, x0, y0, x1, y1 in boxes
        )
        + "</image>\n"
        for image, ((width, height), boxes) in labels.items()
    )
    head = '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n<meta></meta>\n'
    return {"annotations.xml": f"{head}{images}</annotations>\n"}


def label_studio(labels):
    def result(number, w, h, name, x0, y0, x1, y1):
        across, down = 100 / w, 100 / h
        value = {"x": x0 * across, "y": y0 * down, "width": (x1 - x0) * across, "height": (y1 - y0) * down}
        value |= {"rotation": 0, "rectanglelabels": [name]}
        tags = {"from_name": "label", "to_name": "image", "type": "rectanglelabels"}
        return {"id": f"r{number}", "original_width": w, "original_height": h, "value": value, **tags}

    tasks = [
        {
            "annotations": [
                {"result": [result(n, *size, *box) for n, box in enumerate(boxes)], "was_cancelled": False}
            ],
            "data": {"image": f"/data/local-files/?d={image}"},
        }
        for image, (size, boxes) in labels.items()
    ]
    return {"project-1-at-2025-01-01.json": tasks}


def table(labels):
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    rows.writerow(["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"])
    for image, (size, boxes) in labels.items():
        rows.writerows([image, *size, *box] for box in boxes or [[""] * 5])
    return {"_annotations.csv": text.getvalue()}


def createml(labels):
    def annotation(name, x0, y0, x1, y1):
        place = {"x": (x0 + x1) / 2, "y": (y0 + y1) / 2, "width": x1 - x0, "height": y1 - y0}
        return {"label": name, "coordinates": place}

    images = [
        {"image": image, "annotations": [annotation(*box) for box in boxes]}
        for image, (_, boxes) in labels.items()
    ]
    return {"_annotations.createml.json": images}


def via(labels):
    def region(name, x0, y0, x1, y1):
        shape = {"name": "rect", "x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0}
        return {"shape_attributes": shape, "region_attributes": {"animal": name}}

    images = {
        f"{image}123": {"filename": image, "regions": [region(*box) for box in boxes], "file_attributes": {}}
        for image, (_, boxes) in labels.items()
    }
    return {"via_export_json.json": images}


def json_lines(lines):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


def huggingface(labels):
    def line(image, size, boxes):
        bbox = [[x0, y0, x1 - x0, y1 - y0] for _, x0, y0, x1, y1 in boxes]
        objects = {"bbox": bbox, "category": [box[0] for box in boxes]}
        return {"file_name": image, "width": size[0], "height": size[1], "objects": objects}

    return {"metadata.jsonl": json_lines(line(image, *rest) for image, rest in labels.items())}


def ndjson(labels):
    lines = [{"type": "dataset", "task": "detect", "class_names": dict(enumerate(names_in(labels)))}]
    files = yolo(labels)
    for image, ((width, height), _) in labels.items():
        rows = [list(map(float, row.split())) for row in files[f"{stem(image)}.txt"].splitlines()]
        lines += [
            {"type": "image", "file": image, "width": width, "height": height, "annotations": {"boxes": rows}}
        ]
    return {"pets.ndjson": json_lines(lines)}


def text_for_each(row):
    return lambda labels: {
        f"{stem(image)}.txt": "".join(row.format(*box) + "\n" for box in boxes)
        for image, (_, boxes) in labels.items()
    }


kitti = text_for_each("{} 0.00 0 -1.57 {} {} {} {} 1.6 1.5 3.9 -0.6 1.7 46.7 -1.59")
dota = text_for_each("{1} {2} {3} {2} {3} {4} {1} {4} {0} 0")

ALL = (coco, voc, yolo, labelme, cvat, label_studio, table, createml, via, huggingface, ndjson, kitti, dota)
EXPORTERS = dict(zip(FORMATS, ALL, strict=True))


class Folder:
    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | list):
            content = json.dumps(content, indent=1, ensure_ascii=False)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def image(self, *names, size=(100, 80), orientation=1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        for name in names:
            Image.new("RGB", size, "grey").save(self.write(name, b""), exif=exif)

    def export(self, format, labels, under=""):
        """Write the label files alone."""
        return [self.write(under + name, content) for name, content in EXPORTERS[format](labels).items()]

    def label(self, format, boxes, under=""):
        """Write images of 100 by 80, and their labels."""
        self.image(*(under + name for name in boxes))
        return self.export(format, {name: ((100, 80), own) for name, own in boxes.items()}, under)

    def load(self, part="", **options):
        return load_dataset(self.path / part, **options)

    def read(self, part="", **options):
        """{image: [(name, x0, y0, x1, y1)]}, to a hundredth of a pixel."""
        return {
            image.source.relative_to(self.path).as_posix(): [
                (name, *box)
                for name, box in zip(image.names, np.round(image.xyxy.astype(float), 2).tolist(), strict=True)
            ]
            for image in self.load(part, **options)
        }

    def findings(self, part="", **options):
        summary = self.load(part, **options).summary
        return {
            kind.name: len(places)
            for kind, places in summary.findings.items()
            if (summary.format, kind.name) != ("dota", "BOUNDED")  # It has nothing but outlines.
        }

    def refusal(self, part="", **options):
        with pytest.raises(BoxgraftError) as caught:
            self.load(part, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value).replace(str(self.path), "")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "my set é")


@pytest.fixture(params=FORMATS)
def format(request):
    return request.param
