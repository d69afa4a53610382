"""Take each mechanism out of a taught model in turn, and print AP50 and F1 without it.

    python benchmarks/ablation.py DATA/cards cards.safetensors --images 40

It scores the set's `val`. Nothing is taught again, so every row has the same proposals.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from domains import turned

from boxgraft import Dataset, Detector, load_dataset
from boxgraft.data import load_image
from boxgraft.defaults import THRESHOLD
from boxgraft.evaluation import evaluate
from boxgraft.heads.discriminant import HeadSettings
from boxgraft.inference.domain import DomainDetector, regions_of
from boxgraft.inference.merging import merged
from boxgraft.inference.pipeline import FAINTEST, Pipeline
from boxgraft.structures.results import Result
from boxgraft.text import table


def head(domain, **changes):
    return replace(domain, settings=replace(domain.settings, **changes))


def classes(domain, **changes):
    return replace(domain, classes={name: replace(one, **changes) for name, one in domain.classes.items()})


def first_proposer(domain):
    return replace(domain, proposers=domain.proposers[:1])


WITHOUT = {
    "nothing": lambda domain: domain,
    "the detail feature": lambda domain: head(domain, detail_scale=0, roi_share=1),
    "the RoI feature in step 2": lambda domain: head(domain, roi_share=0),
    "negatives": lambda domain: replace(domain, negatives=()),
    "the classes' own covariance": lambda domain: head(domain, own_spread=0),
    "the allowance for few examples": lambda domain: head(domain, noise=0),
    "turned views": lambda domain: classes(domain, views=()),
    "the raised floor": lambda domain: head(domain, floor=HeadSettings.floor),
    "calibration": lambda domain: classes(domain, pivot=THRESHOLD),
    "close-ups": lambda domain: replace(domain, close_ups=False),
    "later proposers": first_proposer,
}


def upside_down(image):
    picture, xyxy = turned(load_image(image.source), image.xyxy, 2)
    return replace(image, source=picture, xyxy=xyxy)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--images", type=int, default=40)
    parser.add_argument("--upside-down", action="store_true")
    given = parser.parse_args()
    images, model = load_dataset(given.data, "val"), Detector.load(given.model)._model
    places = np.linspace(0, len(images) - 1, min(given.images, len(images))).round().astype(int)
    images = Dataset(upside_down(images[place]) if given.upside_down else images[place] for place in places)

    base, pipeline, least = model.base.native, Pipeline(model), torch.tensor(FAINTEST)
    variants = {
        name: [DomainDetector(cut(one), base) for one in model.domains] for name, cut in WITHOUT.items()
    }
    found = defaultdict(list)
    for image in images:
        views = base.views(image)
        regions = regions_of(views, variants["nothing"], least)
        for name, domains in variants.items():
            parts = [
                one.detect(views, regions, least).relabelled(list(one.domain.classes), model.label_of)
                for one in domains
            ]
            found[name].append(pipeline.detections(merged(Result.join(parts))))
    scores = {
        name: evaluate(images, each, base=[], novel=model.grafted).overall for name, each in found.items()
    }
    rows = [[name, f"{one.ap50:.1f}", f"{one.f1:.1f}"] for name, one in scores.items()]
    print(table([["without", "AP50", "F1"], *rows], "<>>"))


if __name__ == "__main__":
    main()
