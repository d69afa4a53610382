"""A class is its name. These say when two spellings are one name."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from boxgraft.errors import BoxgraftError

_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def tidy(name: str) -> str:
    """A name as it is kept and shown: composed, without stray or invisible spaces."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


@lru_cache(maxsize=2**16)
def name_key(name: str) -> str:
    """What all spellings of a name share. Case, stray spaces, and `_` or `-` between words don't count."""
    folded = unicodedata.normalize("NFKC", tidy(name)).casefold()
    # Only between letters or digits, since `A-` and `A`, or `-1` and `1`, are different things.
    return re.sub(r"(?<=[^\W_])[-_ ]+(?=[^\W_])", " ", folded)


def storable(name: str) -> str:
    """The name, unless no file could hold it. Bytes that were decoded wrongly leave such names."""
    if _SURROGATE.search(name):
        raise BoxgraftError(f"the class name {name!r:.80} is not valid Unicode: it has a lone surrogate")
    return name


def as_names(classes: str | Iterable[str]) -> list[str]:
    """One name for each class asked for. A lone string is a name, not a sequence of letters."""
    names = map(storable, [classes] if isinstance(classes, str) else classes)
    return list({name_key(name): name for name in names}.values())
