"""Splits that are kept as lists of image names, as in VOC's ImageSets/Main."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from boxgraft.data import splits
from boxgraft.data.formats import parsing
from boxgraft.data.paths import fold, stem_of
from boxgraft.data.tree import Tree


def listed_by_stem(tree: Tree, files: Sequence[Path]) -> dict[str, list[Path]]:
    listed: dict[str, list[Path]] = defaultdict(list)
    for listing in tree.files:
        if listing.suffix.lower() != ".txt" or not (home := _home(listing)):
            continue
        stems = {stem_of(line) for line in parsing.lines(listing)}
        depth = len(home.parts)
        own = [file for file in files if stem_of(file.stem) in stems and file.parts[:depth] == home.parts]
        if own:
            listed[splits.canonical(listing.stem)] += own
    return listed


def _home(listing: Path) -> Path | None:
    """The folder of the set whose split this file lists, if it is such a list."""
    if tuple(map(fold, listing.parent.parts[-2:])) == ("imagesets", "main"):
        # `cat_train.txt` is for classification. Its lines end in 1 or -1, and so name no file anyway.
        return None if re.search(r"_(train|val|trainval|test)$", fold(listing.stem)) else listing.parents[2]
    if splits.canonical(listing.stem) != splits.plain(listing.stem):
        return None
    return listing.parents[1] if fold(listing.parent.name) == "imagesets" else listing.parent
