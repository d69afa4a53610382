// The photo being worked on. Annotorious draws a new box and reshapes the selected one, and holds no other:
// the rest are plain elements, which follow the state as the thumbnails do.

import * as actions from "./actions.js";
import { $, element, fill } from "./dom.js";
import { colourOf, markElement } from "./marks.js";
import { area, currentPhoto, marks, same, state, update } from "./state.js";

const CLICK_PX = 5;
const MOST_ZOOM = 8;
const [viewport, sheet, tools] = ["viewport", "sheet", "tools"].map($);

let image, annotator, photo, press;
let zoom = 1;

const editable = (mark) => mark?.kind === "example" || mark?.kind === "draft";

export function render() {
  const next = currentPhoto();
  const changed = next?.id !== photo?.id;
  photo = next;
  if (changed) load();
  if (!photo) return;
  const all = marks(photo);
  if (state.selected && state.selected.kind !== "draft") {
    state.selected = all.find((mark) => same(mark, state.selected)) ?? null;
  }
  const { selected } = state;
  fill($("marks"), [all, selected, all.map(({ name }) => colourOf(name)), sheet.clientHeight], () =>
    all.map((mark) => labelled(mark, mark === selected)),
  );
  if (!press) hold(editable(selected) ? selected : null);
  renderTools(selected);
}

function labelled(mark, selected) {
  const name = element("bdi", {}, mark.kind === "wrong" ? `not ${mark.name}` : mark.name);
  const score = mark.score && mark.kind !== "wrong" && element("small", {}, mark.score.toFixed(2));
  const node = markElement(mark, photo, element("span", { className: "tag" }, name, score));
  node.classList.toggle("selected", selected);
  node.classList.toggle("at-top", (mark.xyxy[1] / photo.height) * sheet.clientHeight < 18);
  return node;
}

function load() {
  annotator?.destroy();
  image?.remove();
  annotator = image = press = undefined;
  state.selected = null;
  if (!photo) return;
  const own = (image = element("img", { src: `photos/${photo.id}`, alt: photo.name, draggable: false }));
  // The thumbnail stands in until the photo comes.
  sheet.style.backgroundImage = `url("photos/${photo.id}?side=320")`;
  own.onload = () => {
    if (own !== image) return;
    annotator = Annotorious.createImageAnnotator(own);
    render();
  };
  sheet.prepend(own);
  zoom = 1;
  resize();
}

/** Hand a box to Annotorious, whose pixels are those of the picture that the server sent. */
function hold(mark) {
  const signature = JSON.stringify(mark?.xyxy);
  if (!annotator || (annotator.holds === signature && annotator.getSelected().length === Number(!!mark)))
    return;
  annotator.holds = signature;
  annotator.cancelSelected();
  annotator.clearAnnotations();
  if (!mark) return;
  const scale = [image.naturalWidth / photo.width, image.naturalHeight / photo.height];
  const [minX, minY, maxX, maxY] = mark.xyxy.map((value, side) => value * scale[side % 2]);
  const geometry = {
    x: minX,
    y: minY,
    w: maxX - minX,
    h: maxY - minY,
    rot: 0,
    bounds: { minX, minY, maxX, maxY },
  };
  annotator.addAnnotation({
    id: signature,
    bodies: [],
    target: { annotation: signature, selector: { type: "RECTANGLE", geometry } },
  });
  annotator.setSelected(signature);
}

/** The box that Annotorious has now, in the photo's pixels, unless it has no area there. */
function held() {
  const geometry = annotator.getAnnotations()[0]?.target.selector.geometry;
  if (!geometry) return null;
  const { x, y, w, h } = geometry;
  const shares = [x, y, x + w, y + h].map(
    (value, side) => value / [image.naturalWidth, image.naturalHeight][side % 2],
  );
  const xyxy = shares.map(
    (share, side) =>
      Math.round(100 * Math.min(Math.max(share, 0), 1) * [photo.width, photo.height][side % 2]) / 100,
  );
  return Math.min(xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]) > 1 ? xyxy : null;
}

/** The smallest mark under the pointer. */
function markAt({ clientX, clientY }) {
  const { left, top, width } = sheet.getBoundingClientRect();
  const scale = photo.width / width;
  const [x, y, slack] = [(clientX - left) * scale, (clientY - top) * scale, 3 * scale];
  return marks(photo)
    .filter(
      ({ xyxy: [x0, y0, x1, y1] }) => x0 - slack < x && x < x1 + slack && y0 - slack < y && y < y1 + slack,
    )
    .sort((a, b) => area(a.xyxy) - area(b.xyxy))[0];
}

/** A name that was typed counts, even without Enter. */
function keepName() {
  if (state.selected && $("name").value !== state.selected.name) actions.name($("name").value);
}

function pressed(event) {
  if (!annotator || tools.contains(event.target)) return;
  if (event.button !== 0 || !event.isPrimary) return event.stopPropagation();
  press = {
    x: event.clientX,
    y: event.clientY,
    reshaping: !!event.target.closest(".a9s-annotation.selected"),
  };
  if (press.reshaping) return (sheet.classList.add("reshaping"), render());
  keepName();
  // Annotorious can't draw while it holds a box. The capture lets a drag end outside the photo.
  hold(null);
  sheet.querySelector(".a9s-annotationlayer").setPointerCapture(event.pointerId);
  update({ selected: null });
}

function released(event) {
  if (!press) return;
  const { x, y, reshaping } = press;
  const [across, down] = [Math.abs(event.clientX - x), Math.abs(event.clientY - y)];
  const cancelled = event.type === "pointercancel";
  // After Annotorious has heard of it too.
  setTimeout(() => {
    if (!annotator) return;
    const xyxy = !cancelled && held();
    press = undefined;
    sheet.classList.remove("reshaping");
    annotator.holds = "unknown";
    if (cancelled) annotator.cancelDrawing();
    else if (Math.max(across, down) < (reshaping ? 1 : CLICK_PX)) {
      if (state.selected?.kind !== "draft") state.selected = markAt(event) ?? null;
    } else if (xyxy && reshaping && state.selected) actions.amend({ xyxy });
    else if (xyxy && !reshaping && Math.min(across, down) >= CLICK_PX / 2) actions.drawn(xyxy);
    update();
  });
}

function renderTools(mark) {
  tools.hidden = !mark || !!press;
  if (!mark) tools.signature = null;
  if (tools.hidden) return;
  const signature = JSON.stringify([mark.kind, mark.name, mark.kind === "found" && mark.xyxy]);
  if (tools.signature !== signature) $("name").value = mark.name;
  tools.signature = signature;
  const shown = {
    save: mark.kind === "draft" || $("name").value !== mark.name,
    accept: mark.kind === "found",
    wrong: mark.kind === "found",
    delete: mark.kind !== "found",
  };
  for (const [id, visible] of Object.entries(shown)) $(id).hidden = !visible;

  // Under the box, or above it where there is no room, and always within sight.
  const [frame, view] = [sheet, viewport].map((node) => node.getBoundingClientRect());
  const [x0, y0, x1, y1] = mark.xyxy.map((value) => (value * frame.width) / photo.width);
  const within = (value, start, room) => Math.max(start + 4, Math.min(value, start + room - 4));
  const fits = frame.top + y1 + tools.offsetHeight + 14 < view.bottom;
  const top = fits ? y1 + 10 : y0 - tools.offsetHeight - 16;
  tools.style.left = `${within((x0 + x1 - tools.offsetWidth) / 2, view.left - frame.left, viewport.clientWidth - tools.offsetWidth)}px`;
  tools.style.top = `${within(top, view.top - frame.top, viewport.clientHeight - tools.offsetHeight)}px`;
  if (mark.kind === "draft" && !tools.contains(document.activeElement))
    $("name").focus({ preventScroll: true });
}

function resize() {
  if (!photo) return;
  const margin = 2 * parseFloat(getComputedStyle(viewport).paddingLeft);
  const fit = Math.min(
    (viewport.offsetWidth - margin) / photo.width,
    (viewport.offsetHeight - margin) / photo.height,
  );
  sheet.style.width = `${Math.floor(photo.width * fit * zoom)}px`;
  sheet.style.height = `${Math.floor(photo.height * fit * zoom)}px`;
  $("zoom-fit").textContent = zoom === 1 ? "Fit" : `${zoom.toFixed(1)}×`;
}

/** The point under the pointer, or else the middle, stays where it is. */
export function zoomBy(factor, pointer) {
  const [view, before] = [viewport, sheet].map((node) => node.getBoundingClientRect());
  const [x, y] = pointer ?? [view.left + view.width / 2, view.top + view.height / 2];
  zoom = Math.min(Math.max(zoom * factor, 1), MOST_ZOOM);
  resize();
  const after = sheet.getBoundingClientRect();
  const grown = after.width / before.width;
  viewport.scrollBy(after.left + (x - before.left) * grown - x, after.top + (y - before.top) * grown - y);
  render();
}

tools.onsubmit = (event) => (event.preventDefault(), actions.name($("name").value));
tools.onmousedown = (event) => event.target === $("name") || event.preventDefault(); // The name keeps the focus.
$("name").oninput = render;
$("name").onblur = (event) =>
  press || !document.hasFocus() || tools.contains(event.relatedTarget) || keepName();
sheet.addEventListener("pointerdown", pressed, true);
for (const type of ["pointerup", "pointercancel"]) window.addEventListener(type, released, true);
viewport.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY / 300), [event.clientX, event.clientY]);
});
new ResizeObserver(() => photo && (resize(), render())).observe(viewport, { box: "border-box" });
