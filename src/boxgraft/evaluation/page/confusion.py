"""The confusion matrix, and its largest entries as a list."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from boxgraft.evaluation.outcomes import Outcome
from boxgraft.evaluation.page.markup import clipped, table, tag

MOST_SHOWN, MOST_PAIRS = 24, 12
OTHERS = -1
"""The label of all classes that the matrix has no room for, together."""


def matrix(outcomes: Sequence[Outcome], names: Sequence[str], scored: int) -> list[Element]:
    counts = Counter(outcome.labels for outcome in outcomes)
    present = {*range(scored), *(label for labels in counts for label in labels if label is not None)}
    shown = _most_confused(outcomes, present)
    cells, wrong = Counter[tuple[int | None, int | None]](), Counter[tuple[int | None, int | None]]()
    for labels, count in counts.items():
        row, column = (label if label is None or label in shown else OTHERS for label in labels)
        cells[row, column] += count
        wrong[row, column] += count * (labels[0] != labels[1])
    headings: dict[int | None, str] = {label: names[label] for label in sorted(shown)}
    if rest := len(present) - len(shown):
        headings[OTHERS] = f"{rest} others"

    def line(row: int | None) -> list[Element]:
        total = sum(cells[row, column] for column in [*headings, None])
        return [cell(row, column, total) for column in [*headings, None]]

    def cell(row: int | None, column: int | None, total: int) -> Element:
        if not (count := cells[row, column]):
            return tag("span")
        kind = "wrong" if wrong[row, column] == count else "mixed" if wrong[row, column] else "right"
        title = f"{rows[row]} → {columns[column]}: {count}"
        return tag(f"span.{kind}", str(count), title=title, style=f"--share:{(count / total) ** 0.5:.2f}")

    rows, columns = {**headings, None: "false alarms"}, {**headings, None: "missed"}
    body = ([clipped(name), *line(row)] for row, name in rows.items())
    parts = [table("matrix", ["labelled ↓ detected →", *map(clipped, columns.values())], body)]
    if rest:
        note = f"The {len(shown)} most confused of {len(present)} classes are shown."
        parts.append(tag("p.note", f"{note} Confusions among the others: {wrong[OTHERS, OTHERS]}."))
    return parts


def pairs(outcomes: Sequence[Outcome], names: Sequence[str]) -> list[Element]:
    rows: list[list[Element | str]] = [
        [clipped(names[labelled]), clipped(names[detected]), str(count)]
        for (labelled, detected), count in _confusions(outcomes).most_common(MOST_PAIRS)
    ]
    heading = ["labelled", "detected as", "boxes"]
    return [tag("h3", "The commonest confusions"), table("pairs", heading, rows)] if rows else []


def _confusions(outcomes: Sequence[Outcome]) -> Counter[tuple[int, int]]:
    misnamed = (outcome.labels for outcome in outcomes if outcome.kind == "misnamed")
    return Counter((row, column) for row, column in misnamed if row is not None and column is not None)


def _most_confused(outcomes: Sequence[Outcome], present: set[int]) -> set[int]:
    """Both classes of each of the commonest confusions, and then those with the most other mistakes."""
    paired = [label for labels, _ in _confusions(outcomes).most_common() for label in labels]
    mistaken = Counter(label for one in outcomes if one.kind != "right" for label in one.labels)
    ranked = [*paired, *sorted(present, key=lambda label: (-mistaken[label], label))]
    return set(list(dict.fromkeys(ranked))[: MOST_SHOWN + (len(present) == MOST_SHOWN + 1)])
