"""HTML as a tree. Only the serialiser writes markup, so a name can never become any."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from boxgraft.text import printable


def tag(name: str, *children: Element | str, **attributes: object) -> Element:
    """`tag("p.note", "text")` has the class `note`. An `_` in an attribute's name stands for `-`."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    element = Element(name, {key.replace("_", "-"): printable(str(one)) for key, one in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element


def table(kind: str, heading: Sequence[Element | str], rows: Iterable[Sequence[Element | str]]) -> Element:
    """A table that scrolls by itself where it is too large. A row's first cell is its heading."""
    head = tag("tr", *(tag("th", cell, scope="col") for cell in heading))
    body = (
        tag("tr", tag("th", first, scope="row"), *(tag("td", cell) for cell in cells))
        for first, *cells in rows
    )
    return tag(f"div.scroll.{kind}", tag("table", tag("thead", head), tag("tbody", *body)), tabindex=0)


def clipped(name: str) -> Element:
    """A name of any length, whole in its tooltip."""
    return tag("bdi.name", name, title=name)
