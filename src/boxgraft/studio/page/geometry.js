// Boxes, as [left, top, right, bottom] in pixels of the photo.

export const area = ([x0, y0, x1, y1]) => Math.max(x1 - x0, 0) * Math.max(y1 - y0, 0);

export function iou(a, b) {
  const shared = area(a.map((value, side) => (side < 2 ? Math.max : Math.min)(value, b[side])));
  return shared && shared / (area(a) + area(b) - shared);
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const holds = ([x0, y0, x1, y1], [x, y], slack = 0) =>
  x0 - slack < x && x < x1 + slack && y0 - slack < y && y < y1 + slack;

export const thinnest = ([x0, y0, x1, y1]) => Math.min(x1 - x0, y1 - y0);

/** As the server keeps it: in order, within the photo, to a hundredth of a pixel. */
export function inside([x0, y0, x1, y1], { width, height }) {
  const ordered = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  return ordered.map((value, side) => Math.round(100 * clamp(value, 0, side % 2 ? height : width)) / 100);
}

/** It stops at the photo's edge, and keeps its size. */
export function moved(box, [across, down], photo) {
  const by = [clamp(across, -box[0], photo.width - box[2]), clamp(down, -box[1], photo.height - box[3])];
  return stretched(box, [0, 1, 2, 3], by, photo);
}

export function stretched(box, sides, by, photo) {
  const corners = box.map((value, side) => value + (sides.includes(side) ? by[side % 2] : 0));
  return inside(corners, photo);
}

/** The style that lays an element over `box`, in a parent that shows `frame`. */
export function placed([x0, y0, x1, y1], [left, top, right, bottom]) {
  const [across, down] = [100 / (right - left), 100 / (bottom - top)];
  return {
    left: `${(x0 - left) * across}%`,
    top: `${(y0 - top) * down}%`,
    width: `${(x1 - x0) * across}%`,
    height: `${(y1 - y0) * down}%`,
  };
}

export const whole = ({ width, height }) => [0, 0, width, height];
