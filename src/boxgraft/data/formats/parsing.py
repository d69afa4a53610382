"""Turning a label file into text, JSON, XML or YAML, within the limits."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError, fromstring

import msgspec

from boxgraft.data import limits
from boxgraft.errors import BoxgraftError

T = TypeVar("T")


@contextmanager
def blaming(place: Path | str) -> Iterator[None]:
    """Report what goes wrong in the block as a fault of this file."""
    try:
        yield
    except OSError as error:
        raise BoxgraftError(f"{place}: {error.strerror}") from error
    except UnicodeError as error:
        raise BoxgraftError(f"{place}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise BoxgraftError(f"{place}: nested too deeply") from error
    except (ValueError, OverflowError, ParseError, csv.Error, msgspec.DecodeError) as error:
        raise BoxgraftError(f"{place}: {' '.join(str(error).split())[:400]}") from error


def text(file: Path, limit: int = limits.TEXT_BYTES) -> str:
    return _within(file, limit).read_text(encoding="utf-8-sig")


def lines(file: Path) -> list[str]:
    """The lines of a list that are not blank."""
    with blaming(file):
        return [line.strip() for line in text(file).split("\n") if line.strip()]


def json(file: Path, schema: type[T]) -> T:
    """Only what the schema names is built, and numbers may come in quotes."""
    return msgspec.json.decode(text(file, limits.LABEL_BYTES), type=schema, strict=False)


def xml(file: Path) -> Element:
    content = _within(file, limits.XML_BYTES).read_bytes().lstrip()
    # Entities are how a small file becomes a huge one, or reads another. In UTF-16, zeros part the letters.
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise ValueError("it declares XML entities, which are not allowed")
    try:
        root = fromstring(content)
    except LookupError as error:  # An encoding that does not exist.
        raise ValueError(error) from None
    level = [root]
    for _ in range(limits.NESTING):
        if not (level := [child for element in level for child in element]):
            return root
    raise RecursionError


def yaml(file: Path) -> Any:
    """Every scalar stays text, so that the classes `no`, `on` and `010` keep their names."""
    import yaml

    source = text(file, limits.YAML_BYTES)
    try:
        depth = 0
        for event in yaml.parse(source, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING:
                raise RecursionError
        # An alias loads as a second reference, not a copy, and callers look only two levels deep.
        return yaml.load(source, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {error}") from None


def number(value: str | None, what: str) -> float:
    try:
        return float(value or "")
    except ValueError:
        found = f"{value.strip()[:40]!r}, not a number such as 12.5" if value and value.strip() else "missing"
        raise ValueError(f"{what} is {found}") from None


def flag(value: object) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")


def _within(file: Path, limit: int) -> Path:
    if file.stat().st_size > limit:
        raise ValueError(f"larger than the limit of {limit >> 20:,} MB for such a file")
    return file
