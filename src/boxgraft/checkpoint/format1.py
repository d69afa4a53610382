"""Migrating a file of format 1, whose taught classes each had a row, and perhaps probes and gates.

Rows are not carried over: a head is solved from the statistics that they were fitted on.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from boxgraft.heads.proposer import BLOCKS
from boxgraft.heads.roi_features import BANDS
from boxgraft.statistics.classes import cosines_from

Json = dict[str, Any]

KIN = 0.75
"""Classes whose mean features had this cosine shared their proposers."""
PIVOT = 0.3
HEAD = {
    "roi_scale": 15,
    "detail_scale": 10,
    "roi_share": 0.4,
    "roi_ridge": 0.3,
    "detail_ridge": 3e-4,
    "own_spread": 0.3,
    "floor": 0.2,
    "noise": 0.5,
    "negative_bias": 2,
    "view_bias": -3,
    "correction_scale": 20,
}


def migrated(old: Json, tensors: dict[str, Tensor]) -> Json:
    """The same model in format 2. Tensors that it needs are added to `tensors`."""
    # A file could leave out these fields, and the others that are given defaults below.
    old = (
        dict.fromkeys(["rcnn", "imprinting", "host"])
        | {"grafts": [], "corrections": [], "hidden": [], "lessons": []}
        | old
    )
    base, host, imprinted = _native(old), old["host"], old["imprinting"] is not None
    taught = [one for one in old["corrections"] if one["name"] not in base["classes"]]
    corrections = [one for one in old["corrections"] if one not in taught] + (
        host.get("corrections", []) if host else []
    )
    if imprinted:
        corrections += [one | {"wrong": _of_details(one["wrong"], old, tensors)} for one in taught]
        classes = {
            one["name"]: {
                "weight": _add(tensors, tensors[one["row"]][:-1]),
                "features": one["features"],
                "negatives": one["negatives"],
            }
            for one in old["grafts"]
        }
        base = {"kind": "imprinted", "native": base, **old["imprinting"], "classes": classes}
    elif host:
        base = {
            "kind": "hosted",
            "native": base,
            **host["identity"],
            "host_classes": host["identity"]["classes"],
        }
    return {
        "base": base,
        "domains": []
        if imprinted
        else [_domain(*each, old, taught, tensors) for each in _groups(old, tensors)],
        "corrections": [{"name": one["name"], "wrong": one["wrong"]} for one in corrections],
        "hidden": old["hidden"],
        "lessons": [one | {"date": None, "held_out": {}, "examples": []} for one in old["lessons"]],
    }


def _native(old: Json) -> Json:
    base, first = old["base"], old["branches"][0]
    shared = {key: base[key] for key in ("classes", "rows")}
    shared |= {
        "backbone": {"family": "dinov2"} | base["backbone"],
        "statistics": {"fixed_length": 1.0} | base["statistics"],
    }
    if not (rcnn := old["rcnn"]):
        return {
            "kind": "dinov2",
            **shared,
            **first,
            "general": base["general"],
            "lowest": base.get("lowest", 768),
        }

    rcnn = {"forger": None, "tuned": [], "prototypes": {}, "elder": None} | rcnn

    def network(one: Json | None) -> Json | None:
        return one and {"design": one["design"], "weights": one["weights"]}

    return {
        "kind": "defrcn",
        **shared,
        **{key: rcnn[key] for key in ("unit", "profiles", "importance", "tuned", "prototypes")},
        "network": network(rcnn["network"]),
        "preset": rcnn["scale"],
        "generator": rcnn["forger"],
        "teacher": network(rcnn["elder"]),
    }


def _groups(old: Json, tensors: dict[str, Tensor]) -> list[tuple[int, list[Json]]]:
    """Each domain's scale and classes: those that shared a branch or were kin, directly or through others."""
    centre = tensors[old["base"]["statistics"]["background"]["mean"]]
    by_scale: dict[int, list[list[Json]]] = defaultdict(list)

    def together(one: Json, other: Json) -> bool:
        means = (tensors[each["features"]["mean"]][None] for each in (one, other))
        return bool({*one["branches"]} & {*other["branches"]}) or bool(cosines_from(centre, *means) > KIN)

    for graft in old["grafts"]:
        for scale in {old["branches"][number]["patches"] for number in graft["branches"]}:
            joined = [group for group in by_scale[scale] if any(together(graft, one) for one in group)]
            apart = [group for group in by_scale[scale] if group not in joined]
            by_scale[scale] = [*apart, [*(one for group in joined for one in group), graft]]
    return [(scale, group) for scale, groups in by_scale.items() for group in groups]


def _domain(
    scale: int, grafts: list[Json], old: Json, corrections: list[Json], tensors: dict[str, Tensor]
) -> Json:
    branches = sorted(
        {n for one in grafts for n in one["branches"] if old["branches"][n]["patches"] == scale}
    )
    classes = {
        one["name"]: {
            "examples": {"features": one["features"], "details": one["details"]},
            "views": [],
            "boxes": round(one["features"]["count"]),
            "proposers": [branches.index(number) for number in one["branches"] if number in branches],
            "frame": one["frame"],
            "pivot": PIVOT,
        }
        for one in grafts
    }
    negatives = [
        {
            "names": [one["name"]],
            "cluster": {"features": one["negatives"], "details": _of_probe(one, tensors)},
            "marked": False,
        }
        for one in grafts
    ]
    negatives += [
        {
            "names": [one["name"]],
            "cluster": {"features": _of_details(one["wrong"], old, tensors), "details": one["wrong"]},
            "marked": True,
        }
        for one in corrections
        if one["name"] in classes and one["certain"]
    ]
    return {
        "scale": scale,
        "adapter": None,
        "proposers": [old["branches"][number]["proposer"] for number in branches],
        "classes": classes,
        "negatives": negatives,
        "head": HEAD,
        "close_ups": True,
    }


def _of_probe(graft: Json, tensors: dict[str, Tensor]) -> Json:
    """The detail feature of a class's surroundings was not kept. Its probe points from there to the class."""
    mean = tensors[graft["details"]["mean"]]
    if graft.get("probe"):
        weight = tensors[graft["probe"]["rows"]][:, :-1].mean(0)
        mean = mean - weight / weight.square().sum().clamp(min=1e-6)
    else:
        mean = 0 * mean
    return {
        "count": graft["negatives"]["count"],
        "mean": _add(tensors, mean),
        "root": _add(tensors, mean[None][:0]),
    }


def _of_details(wrong: Json, old: Json, tensors: dict[str, Tensor]) -> Json:
    """A mistake's RoI feature. For a transformer, it is about the last block's part of the detail feature."""
    mean = tensors[wrong["mean"]]
    if old["rcnn"]:  # the two come from different networks, so it is taken to be a typical object's
        mean = tensors[old["base"]["statistics"]["means"]].mean(0)
    else:
        mean = mean.view(BANDS, BLOCKS, -1)[:, -1].mean(0)
    return {"count": wrong["count"], "mean": _add(tensors, mean), "root": _add(tensors, mean[None][:0])}


def _add(tensors: dict[str, Tensor], tensor: Tensor) -> str:
    tensors[name := f"migrated.{len(tensors)}"] = torch.clone(tensor)
    return name
