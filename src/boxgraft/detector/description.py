"""What a model holds, in plain values."""

from dataclasses import asdict
from typing import Any

from boxgraft import notebook
from boxgraft.checkpoint.file import FORMAT
from boxgraft.detector.history import taught_table
from boxgraft.inference.model import Model
from boxgraft.inference.vit_base import VitBase
from boxgraft.text import some


def describe(model: Model, base_classes: list[str]) -> dict[str, Any]:
    marked = (
        name for domain in model.domains for one in domain.negatives if one.marked for name in one.names
    )
    return {
        "format": FORMAT,
        **model.base.describe(),
        "base_classes": base_classes,
        "taught_classes": list(model.learned),
        "hidden_classes": list(model.hidden),
        "corrected_classes": list(dict.fromkeys([*(one.name for one in model.corrections), *marked])),
        "domains": [
            {"patches": domain.scale, "adapted": domain.adapter is not None, "taught": list(domain.classes)}
            for domain in model.domains
        ],
        "branches": _branches(model),
        "lessons": [
            {key: value for key, value in asdict(lesson).items() if key != "examples"}
            for lesson in model.lessons
        ],
    }


def _branches(model: Model) -> list[dict[str, Any]]:
    """Each proposer on its scale, the base's first."""
    base = model.base.native
    if not isinstance(base, VitBase):
        return []
    taught: dict[tuple[int, object, object], list[str]] = {(base.patches, None, base.proposer): []}
    for domain in model.domains:
        for name, one in domain.classes.items():
            for number in one.proposers:
                taught.setdefault((domain.scale, domain.adapter, domain.proposers[number]), []).append(name)
    return [{"patches": scale, "taught": names} for (scale, _, _), names in taught.items()]


def notebook_view(description: dict[str, Any]) -> str:
    heading, *rows = taught_table(description)
    base = description["base_classes"]
    return (
        notebook.paragraph(f"A detector on {description.get('host') or description['backbone']}.")
        + notebook.paragraph(f"Base classes ({len(base)}): {some(base, 80)}.")
        + (notebook.table(heading, rows) or notebook.paragraph("It has not been taught anything."))
    )
