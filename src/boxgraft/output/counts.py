"""How many objects of each class there are in each picture, or in each tracked video."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike

from boxgraft.data import Frame, Inputs
from boxgraft.data.formats.table import as_text
from boxgraft.files import Output
from boxgraft.output.writer import Writer, writing_text
from boxgraft.structures import Detections


class Counts:
    """A column for each of `always`, and for each other class that is found."""

    def __init__(self, always: Sequence[str] = ()) -> None:
        self._always = always
        self._pictures: dict[tuple[str, int | None], Counter[str]] = {}
        self._tracks: dict[str, dict[int, str]] = {}

    def add(self, frame: Frame, found: Detections) -> None:
        if found.ids is None:
            self._pictures[frame.title, frame.number] = found.counts()
        else:  # an object counts once, under the name that it ends with
            self._pictures[frame.title, None] = Counter()
            self._tracks.setdefault(frame.title, {}).update(zip(found.ids.tolist(), found.names, strict=True))

    def videos(self) -> dict[str, Counter[str]]:
        """The distinct objects in each tracked video."""
        return {title: Counter(names.values()) for title, names in self._tracks.items()}

    def table(self) -> list[list[str]]:
        """A heading, a row for each picture or tracked video, and a row of totals."""
        rows = self._pictures | {(title, None): counts for title, counts in self.videos().items()}
        total: Counter[str] = Counter()
        for counts in rows.values():
            total.update(counts)
        names = list(dict.fromkeys([*self._always, *sorted(total)]))
        framed = any(number is not None for _, number in rows)

        def cells(title: str, number: int | None, counts: Counter[str]) -> Iterator[object]:
            yield title
            yield from ["" if number is None else number] * framed
            yield from (*(counts[name] for name in names), counts.total())

        body = [
            *(cells(title, number, counts) for (title, number), counts in rows.items()),
            cells("total", None, total),
        ]
        return [
            ["image", *["frame"] * framed, *names, "total"],
            *(list(map(str, row)) for row in body),
        ]


class CountWriter(Writer):
    """Saves the table of `counts` as CSV when the block ends. Whoever made `counts` fills it."""

    def __init__(
        self, out: str | PathLike[str], inputs: Inputs, counts: Counts, *, overwrite: bool = False
    ) -> None:
        super().__init__(out, inputs, overwrite=overwrite)
        self._counts = counts

    def _start(self) -> None:
        if self.out.suffix.lower() != ".csv":
            self.out /= "counts.csv"
        self.inputs.protect(self.out)
        table = csv.writer(self._open.enter_context(writing_text(Output(self.out, overwrite=self.overwrite))))
        self._open.callback(lambda: table.writerows(map(as_text, row) for row in self._counts.table()))

    def _add(self, frame: Frame, found: Detections) -> None:
        pass
