"""Finding a font on this machine for a name in any script."""

import os
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

from PIL import ImageFont

from boxgraft.text import printable

Font = ImageFont.FreeTypeFont

_BUILT_IN = None
"""Pillow's own font, which has little beyond ASCII."""


def runs(text: str, size: int) -> list[tuple[str, Font]]:
    """`text` in pieces, each with a font that has its letters. A letter that none has is spelled `U+732B`."""
    return [(piece, _font(file, size)) for piece, file in _pieces(printable(text))]


@lru_cache(maxsize=1024)
def _pieces(text: str) -> list[tuple[str, Path | None]]:
    # One font for the whole keeps joined and right-to-left scripts in shape.
    for file in _files():
        if all(_has(file, letter) for letter in text):
            return [(text, file)]
    letters = [
        next(
            ((letter, file) for file in _files() if _has(file, letter)), (f"U+{ord(letter):04X} ", _BUILT_IN)
        )
        for letter in text
    ]
    return [
        ("".join(letter for letter, _ in run), file) for file, run in groupby(letters, lambda pair: pair[1])
    ]


def _files() -> Iterator[Path | None]:
    """The fonts to try. Plain names never get as far as a search of the disk."""
    if chosen := os.environ.get("BOXGRAFT_FONT"):
        yield Path(chosen)
    yield _BUILT_IN
    yield from _installed()


@cache
def _installed() -> list[Path]:
    from find_system_fonts_filename import FindSystemFontsFilenameException, get_system_fonts_filename

    try:
        files = list(map(Path, get_system_fonts_filename()))
    except FindSystemFontsFilenameException:  # such as a server with no fontconfig
        return []

    def oddness(file: Path) -> tuple[bool, bool, int, Path]:
        name = file.stem.lower()
        styled = any(
            style in name for style in ("bold", "italic", "oblique", "light", "thin", "mono", "black")
        )
        return styled, "sans" not in name, len(name), file

    # Apple's LastResort has a placeholder for every letter.
    return sorted((file for file in files if "lastresort" not in file.name.lower()), key=oddness)


@lru_cache(maxsize=32)
def _font(file: Path | None, size: int) -> Font:
    font = ImageFont.truetype(file, size) if file else ImageFont.load_default(size)
    assert isinstance(font, Font)
    return font


@lru_cache(maxsize=2**16)
def _has(file: Path | None, letter: str) -> bool:
    """Whether a font draws the letter otherwise than it draws a code that is no letter."""
    try:
        font = _font(file, 16)
        return letter == " " or bytes(font.getmask(letter)) != bytes(font.getmask("\U0010ffff"))
    except OSError:  # Damaged, or a bitmap font that lacks this size.
        return False
