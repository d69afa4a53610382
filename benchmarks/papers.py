"""The two papers' experiments on PASCAL VOC, split 1, at a scale that two cores can run.

    python benchmarks/papers.py VOC FOLDER
    python benchmarks/papers.py VOC FOLDER niff cfa --seeds 3

With no part named, all run. Models and results are kept in FOLDER, so a second run goes on where the first
stopped. A lesson is run once, whichever tables show it, so all of them come from the same draws.
After a change to a preset or to the code, choose a new folder, and copy the bases into it to keep them.
"""

import argparse
import json
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from keeping import kept

import boxgraft
from boxgraft import Dataset, Detector, load_dataset
from boxgraft.benchmark import VOC_SPLITS, Spread
from boxgraft.data import sample_shots
from boxgraft.files import Derived
from boxgraft.inference.model import Model
from boxgraft.output.plots import figure
from boxgraft.papers.expandable.base import ImprintedBase
from boxgraft.papers.expandable.imprint import cosine_classifier
from boxgraft.runtime import cache
from boxgraft.text import table

NOVEL = VOC_SPLITS[1]
HELD_OUT = 20
"""Boxes of each base class, whose images no base trains on."""

COLUMNS = {
    "base AP50": lambda run: run["base"]["ap50"],
    "base F1": lambda run: run["base"]["at_threshold"]["f1"],
    "novel AP50": lambda run: run["novel"] and run["novel"]["ap50"],
    "novel F1": lambda run: run["novel"] and run["novel"]["at_threshold"]["f1"],
}
MORE = {
    "base COCO AP": lambda run: run["base"]["ap"],
    "novel COCO AP": lambda run: run["novel"] and run["novel"]["ap"],
    "expected accuracy": lambda run: run["diagnostics"] and run["diagnostics"]["base"]["expected_accuracy"],
    "base as novel": lambda run: run["diagnostics"] and run["diagnostics"]["base_as_novel"],
    "forged probability": lambda run: run["forged_probability"],
    "file, MB": lambda run: run["bytes"] / 1e6,
}

BARE = {"cfa": False, "augment": False, "importance": "none"}
NIFF_ROWS = {
    "fine-tuning with no base data": {"method": "finetune"},
    "+ generator": {"settings": BARE},
    "+ CFA": {"settings": BARE | {"cfa": True}},
    "+ augmentation": {"settings": {"importance": "none"}},
    "+ mEWC, which is NIFF": {},
    "NIFF as an ensemble": {"settings": {"ensemble": True}},
    # Four times the images, so three times the steps.
    "fine-tuning with 10 base shots": {"method": "finetune", "base_data": "base_images", "steps": 180},
}
CFA_ROWS = {
    "the sum of both gradients": {"settings": BARE},
    "CFA, half as long as the sum": {"settings": BARE | {"cfa": True}},
    "CFA, as long as the sum": {"settings": BARE | {"cfa": True, "cfa_scale": 2}},
    "CFA and augmentation": {"settings": {"importance": "none"}},
    "five times the steps, the sum": {"settings": BARE, "steps": 300},
    "five times the steps, CFA": {"settings": BARE | {"cfa": True}, "steps": 300},
    "five times the steps, CFA and augmentation": {"settings": {"importance": "none"}, "steps": 300},
}
GENERATOR_ROWS = {
    f"{heads} heads, {statistics} statistics": {"forging": shared | pooled}
    for heads, shared in {"class-wise": {}, "shared": {"design.shared_head": True}}.items()
    for statistics, pooled in {"class-wise": {}, "pooled": {"class_wise": False}}.items()
}
PRESET_ROWS = {
    f"cross-entropy {weight}, confidence {confidence}": {
        "forging": {"cross_entropy": weight},
        "settings": {"distillation.confidence": confidence},
    }
    for weight in (1, 8, 40)
    for confidence in (1, 2)
}
IMPRINT_ROWS = {
    "foreground imprinting": {"settings": {"fusion": False, "correct": "none"}},
    "+ background fusion": {"settings": {"correct": "none"}},
    "+ group softmax, held-out images": {"base_data": "held_out"},
    "+ group softmax, forged features": {},
}
ABLATIONS = {"sampling": ("balanced", "random"), "bins": (2, 3, 5, 6), "correct": ("base", "both", "all")}
METHOD_ROWS = {
    "graft, ResNet-18": ("defrcn", "graft"),
    "imprint, ResNet-18": ("cosine", "imprint"),
    "NIFF, ResNet-18": ("defrcn", "niff"),
    "fine-tuning, ResNet-18": ("defrcn", "finetune"),
    "graft, DINOv2": ("dinov2", "graft"),
    "imprint, DINOv2": ("dinov2", "imprint"),
}


class Lab:
    def __init__(self, voc, folder, seeds):
        self.folder, self.seeds = folder, range(seeds)
        self.train, self.val = load_dataset(voc, "train"), load_dataset(voc, "val")
        self.base_classes = [name for name in self.train.classes if name not in NOVEL]
        self.held_out = sample_shots(self.train, self.base_classes, HELD_OUT, 0)
        reserved = {image.source for image in self.held_out}
        self.base_images = Dataset(image for image in self.train if image.source not in reserved)
        # Presets are chosen on images of `train` that no base sees, and that their lessons don't either.
        reserved |= set([image.source for image in self.base_images if set(image.names) <= set(NOVEL)][::2])
        self.tuning = Dataset(image for image in self.train if image.source in reserved)
        self.untuned = Dataset(image for image in self.train if image.source not in reserved)
        folder.mkdir(parents=True, exist_ok=True)

    def model(self, name, make):
        path = self.folder / f"{name}.safetensors"
        if not path.exists():
            make().save(path)
        return Detector.load(path)

    def base(self, name):
        def train():
            if name == "cosine":
                return boxgraft.train(
                    self.base_images, None, "defrcn", preset="expandable-cpu", start=self.base("defrcn")
                )
            return boxgraft.train(self.base_images, self.base_classes, name)

        return self.model(name, train)

    def forged(self, settings):
        return self.model(
            f"forged-{cache.key(settings)[:8]}", lambda: self.base("defrcn").forge(settings=settings)
        )

    def measured(self, key, make, tuning=False):
        """The evaluation of what `make` returns, with the size of its file."""

        def measure():
            with tempfile.TemporaryDirectory() as scratch:
                (detector := make()).save(path := Path(scratch, "model.safetensors"))
                facts = {"bytes": path.stat().st_size, "of": repr(key)}
            facts["forged_probability"] = 100 * (detector.describe().get("forged_probability") or 0) or None
            return detector.evaluate(self.tuning if tuning else self.val).to_dict() | facts

        return kept(self.folder / "results" / f"{cache.key(key, tuning)}.json", measure)

    def untaught(self, base):
        return [self.measured(base, partial(self.base, base))]

    def lesson(self, base, method, seed, shots=10, tuning=False, forging=None, base_data=None, **choices):
        """The model that the lesson starts from, and a function that teaches it."""
        start = self.forged(forging or {}) if method == "niff" else self.base(base)
        images = getattr(self, base_data) if base_data else None
        if base_data == "held_out":
            images = sample_shots(images, self.base_classes, shots, 0)
        data = self.untuned if tuning else self.train
        return start, partial(
            start.learn, data, NOVEL, shots=shots, seed=seed, method=method, base_data=images, **choices
        )

    def runs(self, base="defrcn", method="niff", shots=10, tuning=False, **choices):
        """One result for each draw."""
        key = (
            base,
            method,
            shots,
            json.dumps({name: one for name, one in choices.items() if one}, sort_keys=True),
        )
        return [
            self.measured(
                (*key, seed),
                lambda s=seed: self.lesson(base, method, s, shots, tuning, **choices)[1](),
                tuning,
            )
            for seed in self.seeds
        ]

    def seconds(self, base, method):
        """Of the first draw's lesson, with nothing cached."""

        def measure():
            start, teach = self.lesson(base, method, 0)
            with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, BOXGRAFT_CACHE=empty):
                start.detect(self.val[0].source)  # loads the network
                began = time.process_time()
                teach()
                return time.process_time() - began

        return kept(self.folder / "results" / f"seconds-{base}-{method}.json", measure)


def show(title, rows, *more):
    """The mean and the standard deviation of each row's runs."""

    def cell(figure, runs):
        values = list(map(figure, runs))
        return "-" if None in values else str(Spread.of(values))

    columns = COLUMNS | {name: MORE[name] for name in more}
    lines = [[name, *(cell(one, runs) for one in columns.values())] for name, runs in rows.items()]
    print(table([[title, *columns], *lines], "<" + ">" * len(columns)), end="\n\n", flush=True)


def niff(lab):
    rows = {title: lab.runs(**choices) for title, choices in NIFF_ROWS.items()}
    show("NIFF, 10 shots", {"the base detector": lab.untaught("defrcn")} | rows, "expected accuracy")


def preset(lab):
    rows = {title: lab.runs(tuning=True, **choices) for title, choices in PRESET_ROWS.items()}
    show("the cpu preset, on the tuning images", rows, "forged probability")


def cfa(lab):
    """Does CFA fail for its shorter step, and augmentation for the shortness of the run?"""
    show("CFA and augmentation", {title: lab.runs(**choices) for title, choices in CFA_ROWS.items()})


def generator(lab):
    show(
        "the generator",
        {title: lab.runs(**one) for title, one in GENERATOR_ROWS.items()},
        "forged probability",
    )


def imprint(base, lab):
    def cosine_alone():
        native = lab.base(base)._model.base.native
        return Detector(Model(ImprintedBase(native, cosine_classifier(native), {})))

    rows = {"the base's own head": lab.untaught(base)}
    rows["the cosine classifier alone"] = [lab.measured((base, "alone"), cosine_alone)]
    for shots in (1, 5, 10):
        rows |= {
            f"{shots}: {title}": lab.runs(base, "imprint", shots, **one)
            for title, one in IMPRINT_ROWS.items()
        }
    show(f"imprinting on {base}, by shots", rows, "base as novel")


def ablations(lab):
    changes = [{}, *({name: value} for name, values in ABLATIONS.items() for value in values)]
    for base in ("cosine", "dinov2"):
        rows = {str(one or "the defaults"): lab.runs(base, "imprint", settings=one) for one in changes}
        show(f"imprinting on {base}, 10 shots", rows, "base as novel")


def methods(lab):
    rows = {f"{title}: {lab.seconds(*way):.0f} s": lab.runs(*way) for title, way in METHOD_ROWS.items()}
    bases = {f"the base {base}": lab.untaught(base) for base in ("defrcn", "cosine", "dinov2")}
    show("10 shots, and the CPU time", bases | rows, "base COCO AP", "novel COCO AP", "file, MB")
    with figure(Derived(lab.folder / "methods.png", "png"), 6.4, 4) as axes:
        for title, runs in rows.items():
            point = (fmean(run[group]["ap50"] for run in runs) for group in ("base", "novel"))
            axes.scatter(*point, marker="o" if "DINO" in title else "s", label=title)
        axes.set(xlabel="base AP50", ylabel="novel AP50", xlim=(-3, 90), ylim=(0, 90))
        axes.set_title("Five new classes from ten boxes each, and the CPU time to learn them")
        axes.spines["right"].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(loc="upper left", frameon=True, framealpha=1)


PARTS = {
    "preset": preset,
    "niff": niff,
    "cfa": cfa,
    "generator": generator,
    "imprint-defrcn": partial(imprint, "cosine"),
    "imprint-dinov2": partial(imprint, "dinov2"),
    "ablations": ablations,
    "methods": methods,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("voc", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seeds", type=int, default=5, help="the number of draws")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; the choice is: {', '.join(PARTS)}")
    lab = Lab(given.voc, given.folder, given.seeds)
    for part in given.parts or PARTS:
        PARTS[part](lab)


if __name__ == "__main__":
    main()
