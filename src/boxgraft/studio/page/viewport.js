// The photo on the screen: its size, its place, and its sharpness.

import { $, picture, say, styled } from "./dom.js";
import { area, clamp, inside, placed, whole } from "./geometry.js";
import { currentPhoto, update } from "./state.js";

const COPY_SIDE = 2560;
const MOST_SIDE = 4096;
const MOST_ZOOM = 8;
const MOST_MAGNIFIED = 4; // A large photo goes on until one of its pixels is so many on the screen.
const [viewport, sheet, pictures] = ["viewport", "sheet", "pictures"].map($);

let shownId, sharpening;
let zoom = 1;

export function render() {
  const photo = currentPhoto();
  if (photo?.id === shownId) return;
  [shownId, zoom] = [photo?.id, 1];
  // The thumbnail stands in until the photo comes. Boxes can be drawn whether or not either does.
  const copies = photo
    ? [picture(photo, 320), picture(photo, COPY_SIDE, [], { id: "photo", alt: photo.name })]
    : [];
  pictures.replaceChildren(...copies);
  resize();
}

function resize() {
  const photo = currentPhoto();
  if (!photo || !viewport.offsetWidth) return;
  const margin = 2 * parseFloat(getComputedStyle(viewport).paddingLeft);
  const fit = Math.min(
    (viewport.offsetWidth - margin) / photo.width,
    (viewport.offsetHeight - margin) / photo.height,
  );
  zoom = clamp(zoom, 1, Math.max(MOST_ZOOM, MOST_MAGNIFIED / fit));
  const [width, height] = [photo.width, photo.height].map(
    (side) => `${Math.max(Math.floor(side * fit * zoom), 1)}px`,
  );
  styled(sheet, { width, height });
  say($("zoom-fit"), zoom === 1 ? "Fit" : `${zoom.toFixed(1)}×`);
  sharpenSoon();
}

/** Pixels of the screen to one of the photo. */
export const scale = () => sheet.offsetWidth / currentPhoto().width;

/** In the photo's pixels. It may lie outside the photo. */
export function pointAt({ clientX, clientY }) {
  const [{ left, top, width, height }, photo] = [sheet.getBoundingClientRect(), currentPhoto()];
  return [((clientX - left) * photo.width) / width, ((clientY - top) * photo.height) / height];
}

export function visiblePart() {
  const { left, top, right, bottom } = viewport.getBoundingClientRect();
  const corners = [
    ...pointAt({ clientX: left, clientY: top }),
    ...pointAt({ clientX: right, clientY: bottom }),
  ];
  return inside(corners, currentPhoto());
}

/** The point under the pointer, or else the middle, stays where it is. */
export function zoomBy(factor, pointer) {
  const [view, before] = [viewport, sheet].map((node) => node.getBoundingClientRect());
  const [x, y] = pointer ?? [view.left + view.width / 2, view.top + view.height / 2];
  zoom *= factor;
  resize();
  const after = sheet.getBoundingClientRect();
  const grown = after.width / before.width;
  viewport.scrollBy(after.left + (x - before.left) * grown - x, after.top + (y - before.top) * grown - y);
  update();
}

function sharpenSoon() {
  clearTimeout(sharpening);
  sharpening = setTimeout(sharpen, 150);
}

/** Where the copy has too few pixels for the screen, the part in view is cut from the original. */
function sharpen() {
  const photo = currentPhoto();
  if (!photo || !viewport.offsetWidth) return;
  const [longest, density] = [Math.max(photo.width, photo.height), scale() * devicePixelRatio];
  const part = visiblePart().map((value, side) => (side < 2 ? Math.floor : Math.ceil)(value));
  const unload = (but) =>
    pictures.querySelectorAll(".detail").forEach((node) => node === but || node.remove());
  if (Math.min(density, 1) * longest <= COPY_SIDE || !area(part)) return unload();
  const side = clamp(Math.ceil(density * Math.max(part[2] - part[0], part[3] - part[1])), 16, MOST_SIDE);
  const detail = picture(photo, side, part, { className: "detail", style: placed(part, whole(photo)) });
  detail.onload = () => detail === pictures.lastChild && unload(detail);
  pictures.append(detail);
}

viewport.addEventListener("scroll", sharpenSoon);
viewport.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 300), [event.clientX, event.clientY]);
});
new ResizeObserver(() => (resize(), update())).observe(viewport, { box: "border-box" });
