"""Two CPU processes under torchrun, on loopback, against one."""

import json
import os
import subprocess
import sys

import pytest
import torch

from boxgraft import Detector
from boxgraft.heads.rows import probabilities

# One launch runs every command, since starting the workers takes longer than the work.
WORKER = """
import json, os, sys
from boxgraft import cli
for command in json.loads(sys.argv[1]):
    assert cli.run(command) in (0, 3)
"""


def commands(data, out, backbone, resnet, model, rcnn):
    design = ["design.short_side=128", "design.proposals=16", "loss.proposals=32", "loss.rois=16"]
    train = ["train", data, "--steps", 3, "--backbone"]
    lines = [
        [*train, backbone, "--out", out / "dinov2.safetensors"],
        [*train, resnet, "--out", out / "defrcn.safetensors", "--arch", "defrcn", "--set", *design],
        ["forge", rcnn, "--steps", 3, "--out", out / "forged.safetensors"],
        ["evaluate", model, data, "--json"],
        [
            "detect",
            model,
            data,
            data / "absent.png",
            "--json",
            "--threshold",
            0.2,
            "--csv",
            out / "found.csv",
        ],
    ]
    return [list(map(str, line)) for line in lines]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, shapes, tiny_backbone, tiny_resnet, tiny_model, tiny_rcnn):
    """For one worker and for two: the folder of its files, and the JSON that it printed."""
    root = tmp_path_factory.mktemp("launch")
    (data := root / "data").mkdir()
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for number, (picture, boxes, names) in enumerate(shapes(["blue", "red"], 7)):  # the shares are unequal
        picture.save(data / f"{number}.png")
        rows += [
            ",".join(map(str, [f"{number}.png", name, *box])) for name, box in zip(names, boxes, strict=True)
        ]
    (data / "labels.csv").write_text("\n".join(rows))
    tiny_rcnn.save(rcnn := root / "rcnn.safetensors")
    (root / "worker.py").write_text(WORKER)

    def run(name, *launcher):
        jobs = json.dumps(commands(data, root / name, tiny_backbone, tiny_resnet, tiny_model, rcnn))
        # A cache each, or the second run would resume the first.
        own = {
            "BOXGRAFT_CACHE": str(root / f"{name}-cache"),
            "OMP_NUM_THREADS": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }
        command = [sys.executable, *launcher, root / "worker.py", jobs]
        done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert done.stderr.count("absent.png") == 1
        return root / name, [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]

    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return run("one"), run("two", "-m", "torch.distributed.run", "--nproc-per-node=2", *rendezvous)


def models(runs, name):
    return [Detector.load(folder / f"{name}.safetensors")._model for folder, _ in runs]


def assert_same_statistics(one, two):
    assert one.counts == two.counts
    assert one.background.count == two.background.count
    torch.testing.assert_close(one.means, two.means, atol=2e-3, rtol=0)
    torch.testing.assert_close(one.within.T @ one.within, two.within.T @ two.within, atol=1e-3, rtol=0)


def test_a_dinov2_base_is_the_same(runs):
    one, two = models(runs, "dinov2")
    weights = (torch.nn.utils.parameters_to_vector(model.base.proposer.parameters()) for model in (one, two))
    # Where a gradient is all but zero, the order of a sum can turn its sign, and so Adam's whole step.
    assert (~torch.isclose(*weights, atol=1e-3, rtol=1e-3)).float().mean() < 1e-4
    assert_same_statistics(one.base.statistics, two.base.statistics)
    verdicts = (probabilities(one.base.statistics.means, model.base.rows) for model in (one, two))
    torch.testing.assert_close(*verdicts, atol=0.02, rtol=0)


def test_a_defrcn_base_is_the_same(runs):
    one, two = models(runs, "defrcn")
    torch.testing.assert_close(one.base.network.weights, two.base.network.weights, atol=1e-4, rtol=2e-3)
    assert_same_statistics(one.base.statistics, two.base.statistics)
    for place, profile in one.base.profiles.items():
        torch.testing.assert_close(profile.means, two.base.profiles[place].means, atol=1e-2, rtol=1e-2)


def test_a_generator_is_the_same(runs):
    torch.testing.assert_close(
        *(one.base.forger.weights for one in models(runs, "forged")), atol=1e-4, rtol=2e-3
    )


def test_scores_and_detections_are_the_same_and_come_once(runs):
    (one, (score, *lines)), (two, (shared_score, *shared_lines)) = runs
    assert len(lines) == 7
    assert lines == shared_lines
    assert (one / "found.csv").read_text() == (two / "found.csv").read_text()
    rounded = (
        json.loads(json.dumps(each), parse_float=lambda text: round(float(text), 6))
        for each in (score, shared_score)
    )
    assert next(rounded) == next(rounded)
