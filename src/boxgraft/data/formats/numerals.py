"""Numbers as spreadsheets write them: with a decimal comma, thousands set apart, a unit or a percent sign."""

import re
import unicodedata
from collections.abc import Iterable

_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_DRESS = re.compile(r"""^[='"\s]+|["\s]*(?:px)?\s*$|(?<=\d)[\s'\u2019](?=\d{3}(?!\d))""")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?\s?%?")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(_bare(cell)))


def doubtful_mark(cell: str) -> str:
    """The mark in a number such as `1,030`, which may part thousands or decimals, or nothing."""
    return grouped[1] if (grouped := _GROUPED.fullmatch(_bare(cell))) else ""


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that some cell shows to part decimals, or nothing."""
    for cell in cells:
        if ("," in cell or "." in cell) and is_number(cell) and not doubtful_mark(cell):
            marks = re.findall("[.,]", cell)
            return marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")
    return ""


def value(cell: str, decimal: str) -> float:
    """`decimal` matters only for the numbers that have a doubtful mark."""
    bare = _bare(cell)
    if not _NUMBER.fullmatch(bare):
        raise ValueError
    decimal = decimal_mark([bare]) or decimal
    plain = bare.replace(".,".replace(decimal, ""), "").replace(",", ".")
    return float(plain[:-1]) / 100 if plain.endswith("%") else float(plain)


def _bare(cell: str) -> str:
    return _DRESS.sub("", unicodedata.normalize("NFKC", cell[:100])).replace("\u2212", "-")
