"""Turning a label file into text, rows, JSON, XML or YAML, within the limits."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import msgspec

from boxgraft.data import limits
from boxgraft.errors import BoxgraftError

# One cell may hold all of an image's regions.
csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_BYTES))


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


def on_line(file: Path, number: int) -> AbstractContextManager[None]:
    return blaming(f"{file}, line {number}")


def text(file: Path, limit: int = limits.TEXT_BYTES) -> str:
    return _within(file, limit).read_text(encoding="utf-8-sig")


def lines(file: Path) -> list[str]:
    """The lines of a list that are not blank."""
    with blaming(file):
        return [line.strip() for line in text(file).split("\n") if line.strip()]


def rows(file: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that is not blank or a comment."""
    for number, line in enumerate(text(file).split("\n"), 1):
        if (row := line.split()) and row[0] != "#":
            yield number, row


@dataclass(frozen=True)
class Header[T]:
    line: int
    delimiter: str
    cells: list[str]
    meaning: T


def header[T](table: str, meaning: Callable[[list[str]], T | None], lines: int = 20) -> Header[T] | None:
    """The first line of a table that has a `meaning`. A spreadsheet may have a title above it."""
    for number, line in enumerate(re.split(r"\r\n?|\n", table[: 2**16])[:lines], 1):
        for delimiter in filter(line.__contains__, ",;\t|"):
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if found := meaning(row):
                return Header(number, delimiter, row, found)
    return None


def cells(table: str, delimiter: str, after: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that is not blank."""
    reader = csv.reader(
        islice(io.StringIO(table, newline=None), after, None), delimiter=delimiter, skipinitialspace=True
    )
    return ((after + reader.line_num, row) for row in reader if any(map(str.strip, row)))


def headed(file: Path, *headings: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows of a table that has one of these headings, each by heading in lower case."""

    def keys(row: list[str]) -> list[str] | None:
        plain = [cell.strip().lower().replace(" ", "_") for cell in row]
        return plain if set(plain) & set(headings) else None

    table = text(file, limits.LABEL_BYTES)
    if not (head := header(table, keys)):
        raise ValueError(f"expected a header with the column `{headings[0]}`")
    for number, row in cells(table, head.delimiter, head.line):
        if any(map(str.strip, row[len(head.cells) :])):
            raise ValueError(f"line {number} has {len(row)} cells under {len(head.cells)} headings")
        if row != head.cells:
            yield number, dict(zip(head.meaning, map(str.strip, row), strict=False))


def json_lines[T](file: Path, schema: type[T]) -> Iterator[tuple[int, T]]:
    decoder = msgspec.json.Decoder(schema, strict=False)
    for number, line in enumerate(text(file, limits.LABEL_BYTES).split("\n"), 1):
        if line.strip():
            with on_line(file, number):
                value = decoder.decode(line)
            yield number, value


def json[T](file: Path, schema: type[T]) -> T:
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
    return yaml_in(text(file, limits.YAML_BYTES))


def yaml_in(source: str) -> Any:
    """Every scalar stays text, so that the classes `no`, `on` and `010` keep their names."""
    import yaml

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


def is_number(word: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.][\d.eE+-]*", word))


def flag(value: object) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")


def _within(file: Path, limit: int) -> Path:
    if file.stat().st_size > limit:
        raise ValueError(f"larger than the limit of {limit >> 20:,} MB for such a file")
    return file
