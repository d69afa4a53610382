// What lies over the photo: its boxes, the grip that reshapes one, and the tools that name it.

import { confirm, select } from "./boxes.js";
import { $, element, fill, styled } from "./dom.js";
import { clamp, placed, whole } from "./geometry.js";
import { marks, same } from "./marks.js";
import { colourOf, outline } from "./outline.js";
import { currentPhoto, state, update } from "./state.js";
import { scale } from "./viewport.js";

const [viewport, sheet, tools, grip, field] = ["viewport", "sheet", "tools", "grip", "name"].map($);

export function render() {
  const photo = currentPhoto();
  // Another tab or an undo may take the photo away. What was begun on it must not land on the next.
  if (state.photoId !== photo?.id)
    Object.assign(state, { photoId: photo?.id, selected: null, typed: null, gesture: null, seeking: null });
  if (!photo) return;
  const all = marks(photo);
  // A box that has gone is let go of, but not while its name is being typed.
  const present = all.find((mark) => same(mark, state.selected) && mark.kind === state.selected.kind);
  state.selected = present ?? (state.typed === null ? null : state.selected);
  const { selected, seeking } = state;
  fill($("marks"), [all, selected, all.map(({ name }) => colourOf(name)), sheet.style.height], () => {
    const magnified = scale();
    return all.map((mark) => labelled(mark, photo, mark === selected, magnified));
  });
  $("seeking").hidden = !seeking;
  if (seeking) styled($("seeking"), placed([...seeking, ...seeking], whole(photo)));
  renderGrip();
  renderTools(selected);
}

function labelled(mark, photo, selected, magnified) {
  const words = { wrong: `not ${mark.name}`, draft: `${mark.name || "unnamed"}?` }[mark.kind] ?? mark.name;
  const note = mark.missed ? "missed" : !mark.wrong && mark.score?.toFixed(2);
  const tag = element(
    "span",
    { className: "tag" },
    element("bdi", {}, words),
    note && element("small", {}, note),
  );
  const node = outline(mark, whole(photo), tag);
  node.classList.toggle("selected", selected);
  node.classList.toggle("at-top", mark.xyxy[1] * magnified < 18);
  return node;
}

export function renderGrip() {
  const { gesture, selected } = state;
  const xyxy = gesture?.xyxy ?? (selected?.kind !== "wrong" && selected?.xyxy);
  sheet.classList.toggle("dragging", !!gesture?.xyxy);
  grip.hidden = !xyxy;
  // A drag inside a detection draws a new box, lest it be accepted by a slip.
  grip.classList.toggle("movable", selected?.kind !== "found");
  if (xyxy) styled(grip, placed(xyxy, whole(currentPhoto())));
}

function renderTools(mark) {
  tools.hidden = !mark;
  if (!mark) return;
  if (state.typed === null && field.value !== mark.name) field.value = mark.name;
  const shown = {
    save: mark.kind === "draft" || (mark.kind !== "found" && field.value !== mark.name),
    another: mark.proposals?.length > 1,
    accept: mark.kind === "found",
    wrong: mark.kind === "found",
    delete: mark.kind !== "found",
  };
  for (const [id, visible] of Object.entries(shown)) $(id).hidden = !visible;

  // Under the box, or above it where there is no room, and always within sight.
  const [frame, view] = [sheet, viewport].map((node) => node.getBoundingClientRect());
  const [x0, y0, x1, y1] = mark.xyxy.map((value) => value * scale());
  const within = (value, start, room) => `${clamp(value, start + 4, start + room - 4)}px`;
  const fits = frame.top + y1 + tools.offsetHeight + 18 < view.bottom;
  const [left, top] = [(x0 + x1 - tools.offsetWidth) / 2, fits ? y1 + 14 : y0 - tools.offsetHeight - 22];
  styled(tools, {
    left: within(left, view.left - frame.left, viewport.clientWidth - tools.offsetWidth),
    top: within(top, view.top - frame.top, viewport.clientHeight - tools.offsetHeight),
  });
}

tools.onsubmit = (event) => (event.preventDefault(), confirm());
field.oninput = field.onpointerdown = () => update({ typed: field.value });
field.onblur = ({ relatedTarget }) => {
  if (state.typed !== null && document.hasFocus() && !viewport.contains(relatedTarget)) select(null);
};
