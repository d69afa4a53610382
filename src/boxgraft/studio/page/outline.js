// How a box looks, on the photo, on its thumbnail and on a crop alike.

import { element } from "./dom.js";
import { placed } from "./geometry.js";
import { classOf } from "./state.js";

export const colourOf = (name) => classOf(name)?.colour ?? "#ffffff";

/** Black or white, whichever reads on this colour. */
function inkOn(colour) {
  const [red, green, blue] = colour.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#000" : "#fff";
}

/** `frame` is the part of the photo that the parent shows. */
export function outline({ kind, name, xyxy }, frame, ...children) {
  const colour = colourOf(name);
  const style = { ...placed(xyxy, frame), "--colour": colour, "--ink": inkOn(colour) };
  return element("div", { className: `mark ${kind}`, style }, ...children);
}

/** A picture with boxes over it, as large as fits in a card. */
export function miniature([x0, y0, x1, y1], ...children) {
  const frame = element(
    "div",
    { className: "frame", style: { "--shape": (x1 - x0) / (y1 - y0) } },
    ...children,
  );
  return element("div", { className: "window" }, frame);
}
