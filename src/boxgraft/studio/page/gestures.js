// Pointers on and around the photo. One draws, reshapes or taps. Two fingers, or the middle button, pan.

import * as boxes from "./boxes.js";
import { $, toast } from "./dom.js";
import { renderGrip } from "./editor.js";
import { area, holds, inside, moved, stretched, thinnest, whole } from "./geometry.js";
import { marks } from "./marks.js";
import { currentPhoto, state, update } from "./state.js";
import { pointAt, scale, zoomBy } from "./viewport.js";

const CLICK_PX = 5;
const viewport = $("viewport");

const pointers = new Map();
let panning = false;
let tap = null;

function pressed(event) {
  const onScrollbar =
    event.target === viewport &&
    (event.offsetX >= viewport.clientWidth || event.offsetY >= viewport.clientHeight);
  tap = null;
  if (onScrollbar || event.button > 1 || $("tools").contains(event.target)) return;
  viewport.setPointerCapture(event.pointerId);
  if (event.isPrimary) pointers.clear();
  pointers.set(event.pointerId, [event.clientX, event.clientY]);
  panning = pointers.size > 1 || event.button === 1;
  if (panning) return cancel();
  // The photo's own pixels, so that the box is right even if the photo scrolls or shifts meanwhile.
  const sides = event.target.dataset.sides?.split("").map(Number);
  state.gesture = { start: pointAt(event), sides, from: sides && state.selected.xyxy, xyxy: null };
}

function dragged(event) {
  if (!pointers.has(event.pointerId)) return;
  if (panning) return pan(event);
  const [{ gesture }, photo, point] = [state, currentPhoto(), pointAt(event)];
  if (!gesture) return;
  const { start, sides, from } = gesture;
  const by = point.map((value, axis) => value - start[axis]);
  const begins = !gesture.xyxy;
  if (begins && Math.hypot(...by) * scale() < (sides && sides.length < 4 ? 1 : CLICK_PX)) return;
  if (!sides) gesture.xyxy = inside([...start, ...point], photo);
  else gesture.xyxy = sides.length === 4 ? moved(from, by, photo) : stretched(from, sides, by, photo);
  if (!begins) renderGrip();
  else if (sides) update();
  else boxes.select(null);
}

function pan({ pointerId, clientX, clientY }) {
  const shape = () => {
    const [a, b = a] = pointers.values();
    return [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2, Math.hypot(a[0] - b[0], a[1] - b[1])];
  };
  const [x0, y0, before] = shape();
  pointers.set(pointerId, [clientX, clientY]);
  const [x1, y1, after] = shape();
  viewport.scrollBy(x0 - x1, y0 - y1);
  if (before && after) zoomBy(after / before, [x1, y1]);
}

function released(event) {
  const { gesture } = state;
  if (!pointers.delete(event.pointerId) || !gesture) return;
  const { start, sides, xyxy } = gesture;
  state.gesture = null;
  if (!xyxy) tap = { point: start, byTouch: event.pointerType === "touch" };
  else if (thinnest(xyxy) < Math.max(1, CLICK_PX / 2 / scale()))
    toast("That box is too small to keep. Zoom in for small objects.", { topic: "small" });
  else if (!sides) boxes.drawn(xyxy);
  else if (state.selected) boxes.reshape(xyxy);
  update();
}

export const cancel = () => update({ gesture: null });

/** On a box it selects the smallest. Anywhere else, or with Shift, it asks for a box. */
function clicked(event) {
  if (!tap) return;
  const [{ point, byTouch }, { selected }, photo] = [tap, state, currentPhoto()];
  tap = null;
  if (selected?.proposals && holds(selected.xyxy, point) && !event.shiftKey) return boxes.nextProposal();
  if (event.detail > 1) return; // The first click may have been on a button that is gone now.
  const under = marks(photo).filter(({ xyxy }) => !event.shiftKey && holds(xyxy, point, 3 / scale()));
  const [mark = null] = under.sort((a, b) => area(a.xyxy) - area(b.xyxy));
  boxes.select(mark, { byTouch });
  const lettingGo = selected && !selected.proposals && !event.shiftKey;
  if (!mark && !lettingGo && holds(whole(photo), point)) boxes.propose(point, { byTouch });
}

viewport.addEventListener("pointerdown", pressed);
viewport.addEventListener("pointermove", dragged);
viewport.addEventListener("pointerup", released);
viewport.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId) && cancel());
viewport.addEventListener("click", clicked);
// The name keeps the focus while its box is handled, and any other control gives it up.
viewport.addEventListener("mousedown", (event) => {
  if (event.target === $("name")) return;
  if (event.target !== viewport || state.gesture || panning) event.preventDefault();
  if (document.activeElement !== $("name")) viewport.focus({ preventScroll: true });
});
