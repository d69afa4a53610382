"""The two papers' experiments on PASCAL VOC, split 1, at a scale that two cores can run.

    python benchmarks/papers.py VOC FOLDER niff imprint-dinov2 imprint-defrcn methods

Models and results are kept in FOLDER, so a second run goes on where the first stopped.
"""

import argparse
import json
import os
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import boxgraft
from boxgraft import Dataset, Detector, load_dataset
from boxgraft.benchmark import VOC_SPLITS, Spread
from boxgraft.data import sample_shots
from boxgraft.output.plots import figure
from boxgraft.papers.expandable.imprint import cosine_classifier
from boxgraft.text import table

NOVEL = VOC_SPLITS[1]
HELD_OUT = 20
"""Boxes of each base class, whose images no base trains on."""

BARE = {"cfa": False, "augment": False, "importance": "none"}
NIFF_ROWS = {
    "fine-tuning with no base data": ("finetune", {}),
    "+ generator": ("niff", BARE),
    "+ CFA": ("niff", BARE | {"cfa": True}),
    "+ augmentation": ("niff", {"importance": "none"}),
    "+ mEWC, which is NIFF": ("niff", {}),
    "NIFF as an ensemble": ("niff", {"ensemble": True}),
}
IMPRINT_ROWS = {
    "foreground imprinting": {"fusion": False, "correct": "none"},
    "+ background fusion": {"correct": "none"},
    "+ group softmax, held-out images": {},
    "+ group softmax, forged features": {},
}


class Lab:
    def __init__(self, voc, folder, seeds):
        self.folder, self.seeds = folder, range(seeds)
        self.train, self.val = load_dataset(voc, "train"), load_dataset(voc, "val")
        self.base_classes = [name for name in self.train.classes if name not in NOVEL]
        self.held_out = sample_shots(self.train, self.base_classes, HELD_OUT, 0)
        reserved = {image.source for image in self.held_out}
        self.base_images = Dataset(image for image in self.train if image.source not in reserved)
        folder.mkdir(parents=True, exist_ok=True)

    def model(self, name, make):
        path = self.folder / f"{name}.safetensors"
        if not path.exists():
            make().save(path)
        return Detector.load(path)

    @cached_property
    def dinov2(self):
        return self.model("dinov2", lambda: boxgraft.train(self.base_images, self.base_classes))

    @cached_property
    def defrcn(self):
        return self.model("defrcn", lambda: boxgraft.train(self.base_images, self.base_classes, "defrcn"))

    @cached_property
    def forged(self):
        return self.model("forged", lambda: self.defrcn.forge())

    @cached_property
    def cosine(self):
        choices = {"arch": "defrcn", "preset": "expandable-cpu"}
        return self.model("cosine", lambda: boxgraft.train(self.base_images, start=self.defrcn, **choices))

    def measured(self, name, make):
        """The evaluation on `val` of what `make` returns, with its CPU time and the size of its file."""
        path = self.folder / "results" / f"{name}.json"
        if not path.exists():
            start = time.process_time()
            detector = make()
            seconds = time.process_time() - start
            detector.save(scratch := self.folder / f"{os.getpid()}.safetensors")
            cost = {"seconds": seconds, "bytes": scratch.stat().st_size}
            scratch.unlink()
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(detector.evaluate(self.val).to_dict() | cost))
        return json.loads(path.read_text())

    def lesson(self, base, shots, seed=0, **choices):
        return getattr(self, base).learn(self.train, NOVEL, shots=shots, seed=seed, **choices)

    def tuned(self, title):
        method, settings = NIFF_ROWS[title]
        _ = self.forged  # so that stage I is not timed with stage II
        return self.measured(title, lambda: self.lesson("forged", 10, method=method, settings=settings))

    def niff(self):
        rows = {"the base detector": self.measured("defrcn", lambda: self.defrcn)}
        rows |= {title: self.tuned(title) for title in NIFF_ROWS}
        # Four times the images, so three times the steps.
        rows["fine-tuning with 10 base shots"] = self.measured(
            "base shots",
            lambda: self.lesson("defrcn", 10, method="finetune", base_data=self.base_images, steps=180),
        )
        cells = [
            [title, *(ap50(result, group) for group in ("base", "novel")), accuracy(result)]
            for title, result in rows.items()
        ]
        print(table([["10 shots", "base AP50", "novel AP50", "expected accuracy, base"], *cells], "<>>>"))
        print("Mean class probability of forged features:", self.forged.describe()["forged_probability"])

    def imprint(self, base):
        def cosine_alone():
            model = getattr(self, base)._model
            return Detector(replace(model, imprinting=cosine_classifier(model)))

        print(
            f"{base}: the cosine classifier alone:",
            ap50(self.measured(f"{base} alone", cosine_alone), "base"),
        )
        cells = []
        for shots in (1, 5, 10):
            for title, settings in IMPRINT_ROWS.items():
                kept = (
                    sample_shots(self.held_out, self.base_classes, shots, 0) if "held-out" in title else None
                )
                choices = {"method": "imprint", "settings": settings, "base_data": kept}
                runs = [
                    self.measured(
                        f"{base} {title} {shots} {seed}",
                        lambda shots=shots, seed=seed, choices=choices: self.lesson(
                            base, shots, seed, **choices
                        ),
                    )
                    for seed in self.seeds
                ]
                scores = (str(Spread.of([run[group]["ap50"] for run in runs])) for group in ("base", "novel"))
                confused = fmean(run["diagnostics"]["base_as_novel"] for run in runs)
                cells.append([str(shots), title, *scores, f"{confused:.0f}"])
        print(table([["shots", "", "base AP50", "novel AP50", "base as novel"], *cells], "><>>>"))

    def methods(self):
        def timed(base, method):
            def make():
                with cold_cache():
                    return self.lesson(base, 10, method=method)

            getattr(self, base).detect(self.val[0].source)  # loads the network
            return self.measured(f"{base} {method}", make)

        rows = {
            "graft, ResNet-18": timed("defrcn", "graft"),
            "imprint, ResNet-18": timed("cosine", "imprint"),
            "NIFF, ResNet-18": self.tuned("+ mEWC, which is NIFF"),
            "fine-tuning, ResNet-18": self.tuned("fine-tuning with no base data"),
            "graft, DINOv2": timed("dinov2", "graft"),
            "imprint, DINOv2": timed("dinov2", "imprint"),
        }
        cells = [
            [
                title,
                ap50(run, "base"),
                ap50(run, "novel"),
                f"{run['seconds']:.0f}",
                f"{run['bytes'] / 1e6:.1f}",
            ]
            for title, run in rows.items()
        ]
        print(table([["10 shots", "base AP50", "novel AP50", "CPU seconds", "file, MB"], *cells], "<>>>>"))
        with figure(self.folder / "methods.png", 6.4, 4) as axes:
            for title, run in rows.items():
                point = run["base"]["ap50"], run["novel"]["ap50"]
                axes.scatter(
                    *point, marker="o" if "DINO" in title else "s", label=f"{title}: {run['seconds']:.0f} s"
                )
            axes.set(xlabel="base AP50", ylabel="novel AP50", xlim=(-3, 90), ylim=(0, 90))
            axes.set_title("Five new classes from ten boxes each, and the CPU time to learn them")
            axes.spines["right"].set_visible(False)
            axes.grid(alpha=0.25)
            axes.legend(loc="upper left", frameon=True, framealpha=1)


@contextmanager
def cold_cache():
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, BOXGRAFT_CACHE=folder):
        yield


def ap50(result, group):
    return f"{result[group]['ap50']:.1f}" if result[group] else "-"


def accuracy(result):
    return f"{result['diagnostics']['base']['expected_accuracy']:.1f}"


def main():
    parts = {
        "niff": Lab.niff,
        "imprint-dinov2": lambda lab: lab.imprint("dinov2"),
        "imprint-defrcn": lambda lab: lab.imprint("cosine"),
        "methods": Lab.methods,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("voc", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    lab = Lab(arguments.voc, arguments.folder, arguments.seeds)
    for part in arguments.parts:
        parts[part](lab)


if __name__ == "__main__":
    main()
