"""When each class was taught, from how much, and how it fared."""

from collections.abc import Mapping
from typing import Any


def taught_table(description: Mapping[str, Any]) -> list[list[str]]:
    """A heading, then a row for each lesson of each taught class."""
    rows = [
        [
            name,
            lesson.get("date") or "-",
            str(lesson["boxes"][name]),
            str(lesson["images"]),
            lesson["method"],
            f"{lesson['held_out'][name]:.0f}" if name in lesson["held_out"] else "-",
        ]
        for name in description["taught_classes"]
        for lesson in description["lessons"]
        if name in lesson["boxes"]
    ]
    return [["class", "taught", "boxes", "images", "method", "held-out F1"], *rows]
