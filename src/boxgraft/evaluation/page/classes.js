const table = document.querySelector(".classes table");
const rows = [...table.tBodies[0].rows];
const [search, choice] = ["input", "select"].map((name) => document.querySelector(name));
const labelOf = (row) => row.querySelector("a").dataset.label;

// With no list of labels, each gallery shows its worst over all classes.
function showMistakes(labels) {
  const wanted = (classes) => !labels || classes.split(" ").some((label) => labels.includes(label));
  for (const gallery of document.querySelectorAll(".gallery")) {
    const figures = [...gallery.children];
    for (const figure of figures) figure.hidden = !wanted(figure.dataset.labels) || (!labels && "spare" in figure.dataset);
    const counts = Object.entries(JSON.parse(gallery.dataset.counts));
    const total = counts.reduce((sum, [classes, count]) => sum + (wanted(classes) ? count : 0), 0);
    const shown = figures.filter((figure) => !figure.hidden).length;
    gallery.previousElementSibling.querySelector("small").textContent = total ? `${shown} of ${total}` : "none";
  }
}

function choose(label) {
  choice.value = label;
  const found = search.value.trim() ? rows.filter((row) => !row.hidden).map(labelOf) : null;
  choice.options[0].text = found ? `Classes that match “${search.value.trim()}”` : "All classes";
  showMistakes(label ? [label] : found);
}

search.addEventListener("input", () => {
  const wanted = search.value.trim().toLowerCase();
  for (const row of rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  choose("");
});
choice.addEventListener("change", () => choose(choice.value));
for (const row of rows) row.querySelector("a").addEventListener("click", () => choose(labelOf(row)));

// A collator would put 0.45 after 0.5, so figures are compared as numbers.
const { compare } = new Intl.Collator("en", { numeric: true });
for (const button of table.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const order = (one, other) => (heading.cellIndex && one - other) || compare(one, other);
    table.tBodies[0].append(...rows.sort((one, other) => sign * order(text(one), text(other))));
  });
}
