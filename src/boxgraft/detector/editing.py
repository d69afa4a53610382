"""Renaming a class and merging two models, with the reasons why either may be refused."""

import torch

from boxgraft.data import name_key
from boxgraft.data.names import tidy
from boxgraft.errors import BoxgraftError
from boxgraft.graft.support import check_class_count
from boxgraft.inference.joining import joined
from boxgraft.inference.model import Model
from boxgraft.text import some


def renamed(model: Model, old: str, new: str) -> Model:
    if not (new := tidy(new)):
        raise BoxgraftError("a class needs a name that is not blank")
    others = {name_key(name): name for name in model.label_of if name != old}
    if taken := others.get(name_key(new)):
        if old in model.base.classes and taken in model.base.classes:
            raise BoxgraftError(f"{old} and {taken} are both classes of the base, which can't be made one")
        if taken in model.hidden:
            raise BoxgraftError(f"{taken} is a hidden class of the base: choose another name")
    elif new in model.base.native.classes and old in model.base.native.classes and new != old:
        raise BoxgraftError(f"the model's statistics have another class called {new}: choose another name")
    return model.renamed({old: taken or new})


def merged(ours: Model, theirs: Model) -> Model:
    if reason := _difference(ours, theirs):
        raise BoxgraftError(f"only models that were taught from one base can be merged, and {reason}")
    spelling = {name_key(name): name for name in ours.label_of}
    model = joined(
        ours, theirs.renamed({name: spelling.get(name_key(name), name) for name in theirs.label_of})
    )
    check_class_count(len({*model.base.native.classes, *model.learned}))
    return model


def _difference(ours: Model, theirs: Model) -> str | None:
    one, other = ours.base, theirs.base
    if one.native.backbone.fingerprint != other.native.backbone.fingerprint:
        return f"their backbones differ: {one.native.backbone.name} and {other.native.backbone.name}"
    hosts = [base.describe().get("host", "none") for base in (one, other)]
    if hosts[0] != hosts[1]:
        return f"their hosts differ: {hosts[0]} and {hosts[1]}"
    if one.learned != other.learned:
        return (
            f"imprinting or fine-tuning changed a base, for {some(sorted({*one.learned} ^ {*other.learned}))}"
        )
    if not torch.equal(one.native.rows, other.native.rows):
        return "their bases were trained apart, as `starter` and `starter-fast` were"
    if odd := sorted({*map(name_key, one.classes)} ^ {*map(name_key, other.classes)}):
        return f"base classes were renamed in one of them: {some(odd)}"
    return None
