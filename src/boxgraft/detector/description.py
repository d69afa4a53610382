"""What a model holds, in plain values."""

from dataclasses import asdict
from typing import Any

from boxgraft import notebook
from boxgraft.checkpoint.file import FORMAT
from boxgraft.detector.history import taught_table
from boxgraft.inference.model import Model, Rcnn
from boxgraft.papers.expandable.classifier import GROUPS
from boxgraft.text import some


def describe(model: Model, base_classes: list[str]) -> dict[str, Any]:
    corrections = [*(model.host.corrections if model.host else ()), *model.corrections]
    description: dict[str, Any] = {
        "format": FORMAT,
        **(
            {"host": model.host.identity.name, "host_revision": model.host.identity.revision}
            if model.host
            else {}
        ),
        "arch": model.base.backbone.family,
        "backbone": model.base.backbone.name,
        "base_classes": base_classes,
        "taught_classes": list(model.learned),
        "hidden_classes": list(model.hidden),
        "corrected_classes": list(dict.fromkeys(one.name for one in corrections if one.certain)),
        "branches": [
            {
                "patches": branch.patches,
                "taught": [one.name for one in model.grafts if number in one.branches],
            }
            for number, branch in enumerate(model.branches)
        ],
        "lessons": [asdict(lesson) for lesson in model.lessons],
    }
    if imprinting := model.imprinting:
        pairs = zip(imprinting.gains.tolist(), imprinting.offsets.tolist(), strict=True)
        description["group_softmax"] = dict(zip(GROUPS, map(list, pairs), strict=True))
    return description | (_rcnn(model.rcnn) if model.rcnn else {})


def notebook_view(description: dict[str, Any]) -> str:
    heading, *rows = taught_table(description)
    base = description["base_classes"]
    return (
        notebook.paragraph(f"A detector on {description.get('host') or description['backbone']}.")
        + notebook.paragraph(f"Base classes ({len(base)}): {some(base, 80)}.")
        + (notebook.table(heading, rows) or notebook.paragraph("It has not been taught anything."))
    )


def _rcnn(rcnn: Rcnn) -> dict[str, Any]:
    design, forger = rcnn.network.design, rcnn.forger
    return {
        "branches": [],
        "preset": rcnn.scale,
        "short_side": design.short_side,
        "classifier": "cosine" if design.cosine else "linear",
        "ensemble": rcnn.elder is not None,
        "importance": list(rcnn.importance),
        "generator_classes": forger.classes if forger else 0,
        "forged_probability": float(forger.history[-1, 1]) if forger else None,
    }
