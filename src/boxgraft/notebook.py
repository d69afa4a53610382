"""The parts of a notebook's view of an object. Whatever a class or a file is called stays text."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

from PIL import Image

from boxgraft.text import printable

MOST_ROWS = 50
LONGEST_SIDE = 900


def paragraph(text: str) -> str:
    return f"<p>{_text(text)}</p>"


def table(heading: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Nothing at all if there are no rows, and the first of them if there are many."""
    if not (rows := list(rows)):
        return ""
    head = "".join(f"<th>{_text(cell)}</th>" for cell in heading)
    body = "".join(
        f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in rows[:MOST_ROWS]
    )
    rest = paragraph(f"And {len(rows) - MOST_ROWS} more.") if len(rows) > MOST_ROWS else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{rest}"


def picture(image: Image.Image) -> str:
    """The image is shrunk in place, since it is saved with the notebook."""
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(content := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}">'


def _text(value: object) -> str:
    shown = "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
    return escape(printable(shown))
