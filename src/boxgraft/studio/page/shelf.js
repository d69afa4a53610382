// A scrolling grid of which only the cells in view exist, so that its length costs nothing.
// The style sheet gives it --cell (a cell's least width), --shape (of its picture) and --caption (the height
// under that), and may lay it out as one row with --row: 1.

import { element, styled } from "./dom.js";

const SPARE_LINES = 2;

/** `make(key)` builds a cell's element, and `paint(node, key)` brings it up to date. */
export function shelf(box, make, paint) {
  const [floor, cells] = [box.appendChild(element("div", { className: "floor" })), new Map()];
  let keys = [];

  function layout() {
    const style = getComputedStyle(box);
    const [least, shape, caption, row] = ["cell", "shape", "caption", "row"].map((name) =>
      parseFloat(style.getPropertyValue(`--${name}`)),
    );
    const across = row ? 1 : Math.max(Math.floor(floor.offsetWidth / least), 1);
    const width = row ? least : floor.offsetWidth / across;
    const height = Math.round(width / shape + caption);
    const [pitch, start, span] = row
      ? [width, box.scrollLeft, box.clientWidth]
      : [height, box.scrollTop, box.clientHeight];
    return { row, across, width, height, pitch, start, span };
  }

  function draw() {
    if (!box.offsetWidth) return;
    const { row, across, width, height, pitch } = layout();
    const length = `${Math.ceil(keys.length / across) * pitch}px`;
    styled(floor, row ? { "--length": length, height: `${height}px` } : { height: length });
    const { start, span } = layout();
    const first = Math.max(Math.floor(start / pitch) - SPARE_LINES, 0) * across;
    const wanted = keys.slice(first, (Math.ceil((start + span) / pitch) + SPARE_LINES) * across);
    for (const [key, node] of cells) {
      if (wanted.includes(key)) continue;
      node.querySelector("img")?.removeAttribute("src"); // which ends its request
      node.remove();
      cells.delete(key);
    }
    wanted.forEach((key, offset) => {
      if (!cells.has(key)) cells.set(key, make(key));
      const [node, place] = [cells.get(key), first + offset];
      const [line, side] = [Math.floor(place / across) * pitch, (place % across) * width];
      const [left, top] = row ? [line, 0] : [side, line];
      styled(node, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
      if (floor.children[offset] !== node) floor.insertBefore(node, floor.children[offset] ?? null);
      paint(node, key);
    });
  }

  box.addEventListener("scroll", draw);
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(box);
  return {
    show: (next) => ((keys = next), draw()),
    /** Scroll as little as brings this cell into view. */
    reveal(key) {
      const [{ row, across, pitch, start, span }, place] = [layout(), keys.indexOf(key)];
      const line = Math.floor(place / across) * pitch;
      if (place >= 0)
        box[row ? "scrollLeft" : "scrollTop"] = Math.min(line, Math.max(start, line + pitch - span + 12));
      draw();
    },
  };
}
