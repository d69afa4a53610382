"""An evaluation as a table, as JSON, as a page and in a notebook."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from boxgraft.evaluation.figures import FURTHER, LEADING, Figures
from boxgraft.evaluation.page.document import page_output, write_page
from boxgraft.evaluation.page.notebook import notebook_view
from boxgraft.text import printable, table


class Evaluation(Figures):
    """How well a model's detections match a labelled set. Print it for a table."""

    def to_dict(self) -> dict[str, Any]:
        figures = asdict(replace(self, records=None))  # type: ignore[arg-type]
        del figures["records"]
        return figures

    def save_report(
        self, path: str | PathLike[str], title: str = "Evaluation", *, overwrite: bool = False
    ) -> None:
        """Write one self-contained HTML page. It shows crops of some images, and their file names."""
        write_page(self, page_output(Path(path), overwrite), title)

    def __str__(self) -> str:
        leading = [
            ["class", "", *LEADING],
            *([name, self.group_of(name), *scores.cells()] for name, scores in self.by_class.items()),
            [],
            *([name, "", *scores.cells()] for name, scores in self.groups.items()),
        ]
        further = [["", *FURTHER], *([name, *scores.cells(FURTHER)] for name, scores in self.groups.items())]
        parts = [
            "\n".join(self.headline()),
            table(leading, "<<" + ">" * len(LEADING)),
            table(further, "<" + ">" * len(FURTHER)),
            "\n".join(map(printable, self.notes())),
        ]
        if self.diagnostics:
            parts.append(table(self.diagnostics.rows(), "<>>>"))
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        figures = f"F1 {self.overall.f1:.1f} at {self.threshold:g}, AP50 {self.overall.ap50:.1f}"
        return f"<Evaluation: {figures}; classes: {len(self.by_class)}, images: {self.images}>"

    def _repr_html_(self) -> str:
        return notebook_view(self)
