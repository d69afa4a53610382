const table = document.querySelector(".classes table");
const rows = [...table.tBodies[0].rows];

document.querySelector("input").addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const row of rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
});

const { compare } = new Intl.Collator("en", { numeric: true });
for (const button of table.querySelectorAll("button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const text = (row) => row.cells[heading.cellIndex].textContent;
    table.tBodies[0].append(...rows.sort((one, other) => sign * compare(text(one), text(other))));
  });
}
