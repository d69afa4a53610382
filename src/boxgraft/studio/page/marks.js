// How a box looks, on the photo and on its thumbnail alike.

import { element } from "./dom.js";
import { classOf } from "./state.js";

export const colourOf = (name) => classOf(name)?.colour ?? "#ffffff";

/** Black or white, whichever reads on this colour. */
function inkOn(colour) {
  const [red, green, blue] = colour.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#000" : "#fff";
}

export function markElement({ kind, name, xyxy: [x0, y0, x1, y1] }, { width, height }, ...children) {
  const colour = colourOf(name);
  const style = {
    left: `${(100 * x0) / width}%`,
    top: `${(100 * y0) / height}%`,
    width: `${(100 * (x1 - x0)) / width}%`,
    height: `${(100 * (y1 - y0)) / height}%`,
    "--colour": colour,
    "--ink": inkOn(colour),
  };
  return element("div", { className: `mark ${kind}`, style }, ...children);
}
