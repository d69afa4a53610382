"""Undo and redo.

A step is one thing that a user did, in the order of doing. It puts back only the fields of the work that it
changed. So a lesson is a step from the moment that it is asked for, and its model may arrive at any time.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from boxgraft.studio.work import Lesson, Work

UNDO_STEPS = 50


@dataclass(eq=False)
class Step:
    label: str
    values: dict[str, Any] = field(default_factory=dict)
    """The fields of the work as they are on the other side of this step."""
    group: str | None = None
    """Changes of one group that follow each other are one step, as the photos of an upload are."""

    def crossed(self, work: Work) -> tuple[Work, dict[str, Any]]:
        """The work on the other side, and the values that lead back."""
        return work.but(**self.values), {name: getattr(work, name) for name in self.values}


class History:
    def __init__(self) -> None:
        self.past: deque[Step] = deque(maxlen=UNDO_STEPS)
        self.future: list[Step] = []

    def record(self, label: str | None, before: Work, after: Work, group: str | None) -> None:
        """Without a `label`, the change can't be undone."""
        values = {name: old for name, old in before if name != "received" and old != getattr(after, name)}
        if not values:
            return
        self.future.clear()
        if group and self.past and self.past[-1].group == group:
            self.past[-1].values = values | self.past[-1].values
        elif label:
            self.past.append(Step(label, values, group))

    def drop(self, step: Step) -> None:
        if step in self.past:
            self.past.remove(step)

    def lessons(self) -> Iterator[Lesson]:
        """Those that undo and redo can reach."""
        return (lesson for step in [*self.past, *self.future] if (lesson := step.values.get("lesson")))
