// The strip of photos, each with its boxes in miniature.

import { show } from "./actions.js";
import { $, count, element, fill, say } from "./dom.js";
import { colourOf, markElement } from "./marks.js";
import { currentPhoto, detections, marks, state } from "./state.js";

const cards = new Map();
let current;

function card(photo) {
  const picture = element("img", {
    loading: "lazy",
    src: `photos/${photo.id}?side=320`,
    alt: "",
    draggable: false,
  });
  const [boxes, caption] = [element("div"), element("span", { className: "caption" })];
  const frame = element(
    "div",
    { className: "frame", style: { "--shape": photo.width / photo.height } },
    picture,
    boxes,
  );
  const node = element(
    "button",
    { className: "card", title: photo.name, ariaLabel: photo.name, onclick: () => show(photo) },
    element("div", { className: "window" }, frame),
    caption,
  );
  return { node, boxes, caption };
}

export function render() {
  const { photos, model_version } = state.work;
  const shown = currentPhoto();
  for (const photo of photos) {
    if (!cards.has(photo.id)) cards.set(photo.id, card(photo));
    const { node, boxes, caption } = cards.get(photo.id);
    const [all, found] = [marks(photo), state.found[photo.id]];
    fill(boxes, [all, all.map(({ name }) => colourOf(name))], () =>
      all.map((mark) => markElement(mark, photo)),
    );
    const examples = all.filter(({ kind }) => kind === "example").length;
    const result = found?.problem
      ? "can't be read"
      : found?.model_version === model_version
        ? `${detections(photo).length} found`
        : "looking…";
    fill(caption, [examples, result], () => [
      element("span", {}, result),
      element("b", { title: count(examples, "example") }, examples && `✓${examples}`),
    ]);
    node.ariaCurrent = photo === shown ? "true" : null;
  }
  const ids = photos.map(({ id }) => id);
  fill($("photos"), ids, () => ids.map((id) => cards.get(id).node));
  say($("photo-count"), String(photos.length));
  if (current !== shown?.id)
    cards.get(shown?.id)?.node.scrollIntoView({ block: "nearest", inline: "nearest" });
  current = shown?.id;
}
