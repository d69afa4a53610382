// The list of photos, filtered and sorted, each with its boxes in miniature.

import { show } from "./actions.js";
import { $, count, element, fill, offer, picture, say } from "./dom.js";
import { whole } from "./geometry.js";
import { findingOf, marks, summary } from "./marks.js";
import { colourOf, miniature, outline } from "./outline.js";
import { shelf } from "./shelf.js";
import { classOf, currentPhoto, liveClasses, photoOf, state, update } from "./state.js";

const UNSURE = 0.5;
const MOST_OUTLINES = 60;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** Filters and orders see a photo through `of`, which keeps to the chosen class. */
const FILTERS = {
  all: ["All photos", (of) => !state.view.name || of("found").length || of("drawn").length],
  open: ["Open detections", (of) => of("open").length],
  doubt: ["In doubt", (of) => of("doubtful").some(({ doubt }) => doubt >= UNSURE)],
  missed: ["Missed examples", (of) => of("missed").length],
  nothing: ["Nothing found", (of, photo) => summary(photo).looked && !of("found").length],
  bare: ["Without boxes", (of) => !of("drawn").length],
  boxed: ["With boxes", (of) => of("drawn").length],
};
const ORDERS = {
  added: ["As added", () => 0],
  name: ["By name", (of, photo) => photo.name],
  class: ["By class", (of) => tally([...of("examples"), ...of("open")])[0]?.[0] ?? null],
  doubt: ["Most doubt", (of) => -of("doubtful").reduce((sum, { doubt }) => sum + doubt, 0)],
  open: ["Most open", (of) => -of("open").length],
  missed: ["Most missed", (of) => -of("missed").length],
  fewest: ["Fewest found", (of) => of("found").length],
};

/** Pairs of a name and its count, the commonest first. */
function tally(boxes) {
  const counts = new Map();
  for (const { name } of boxes) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

function matching() {
  const { show, name, sort } = state.view;
  const rows = state.work.photos.flatMap((photo) => {
    const of = (kind) =>
      name ? summary(photo)[kind].filter((box) => box.name === name) : summary(photo)[kind];
    return FILTERS[show][1](of, photo) ? [{ id: photo.id, rank: ORDERS[sort][1](of, photo) }] : [];
  });
  const compare = ({ rank: a }, { rank: b }) =>
    typeof a === "number" ? a - b : (a === null) - (b === null) || byName(a ?? "", b ?? "");
  return rows.sort(compare).map(({ id }) => id);
}

function card(id) {
  const photo = photoOf(id);
  const [boxes, caption] = [element("div"), element("span", { className: "caption" })];
  return element(
    "button",
    { className: "card", ariaLabel: photo.name, onclick: () => show(photoOf(id)), boxes, caption },
    miniature(whole(photo), picture(photo, 320, [], { fetchPriority: "low", loading: "lazy" }), boxes),
    caption,
  );
}

function paint(node, id) {
  const photo = photoOf(id);
  const { found, examples, missed, looked } = summary(photo);
  const all = marks(photo).slice(-MOST_OUTLINES);
  fill(node.boxes, [all, all.map(({ name }) => colourOf(name))], () =>
    all.map((mark) => outline(mark, whole(photo))),
  );
  const named = tally(found).map(([name, number]) => `${number} ${name}`);
  const none = looked ? "nothing found" : findingOf(photo)?.problem ? "can't be read" : "looking…";
  const result = named.join(", ") || none;
  const unsaved = state.drafts[id]?.filter(({ proposals }) => !proposals).length;
  const warning = unsaved ? `${unsaved} unsaved` : missed.length ? `${missed.length} missed` : "";
  fill(node.caption, [examples.length, warning, result], () => [
    element("span", {}, result),
    element("em", {}, warning),
    element("b", { title: count(examples.length, "example") }, examples.length && `✓${examples.length}`),
  ]);
  node.title = `${photo.name}: ${result}`;
  node.ariaCurrent = photo === currentPhoto() ? "true" : null;
  node.classList.toggle("stale", !looked);
}

const cards = shelf($("photos"), card, paint);
let asked, current;

/** Photos that come to match are added at the end, and none leaves or moves until the user says so. */
export function render() {
  const { view, work, threshold } = state;
  if (!classOf(view.name)) view.name = "";
  const [live, question] = [matching(), JSON.stringify([view, threshold])];
  const steady = view.show === "all" && !view.name && ["added", "name"].includes(view.sort);
  state.listed =
    steady || question !== asked ? live : [...new Set([...state.listed.filter(photoOf), ...live])];
  asked = question;

  const choices = (table) => Object.entries(table).map(([value, [words]]) => [value, words]);
  offer($("view-show"), choices(FILTERS), view.show);
  offer($("view-sort"), choices(ORDERS), view.sort);
  offer($("view-name"), [["", "Any class"], ...liveClasses().map(({ name }) => [name, name])], view.name);
  const [listed, all] = [state.listed.length, work.photos.length].map((number) =>
    number.toLocaleString("en"),
  );
  say($("photo-count"), listed === all ? all : `${listed} of ${all}`);
  $("relist").hidden = String(live) === String(state.listed);
  $("no-photos").hidden = state.listed.length > 0;
  cards.show(state.listed);
  if (current !== currentPhoto()?.id) cards.reveal((current = currentPhoto()?.id));
}

function relist() {
  asked = null;
  update();
  if (!state.reviewing) show(photoOf(state.listed[0]));
  cards.reveal(state.listed[0]);
}

new ResizeObserver(() => requestAnimationFrame(() => cards.reveal(current))).observe($("photos"));
$("relist").onclick = relist;
for (const key of Object.keys(state.view))
  $(`view-${key}`).onchange = ({ target }) => ((state.view[key] = target.value), relist());
