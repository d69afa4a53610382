// One class's open detections as a grid of crops, to judge many at once.

import { show } from "./actions.js";
import { select } from "./boxes.js";
import { $, count, element, icon, offer, picture, say } from "./dom.js";
import { inside } from "./geometry.js";
import { settles, summary } from "./marks.js";
import { miniature, outline } from "./outline.js";
import { edit } from "./server.js";
import { shelf } from "./shelf.js";
import { inModel, liveClasses, photoOf, state, update } from "./state.js";

const MARGIN = 0.15;

// The grid keeps the detections that it has taken, so that a new model changes nothing under the pointer.
let taken = new Map(); // by photo, the finding
let crops = []; // all that those hold of the class
let listed = [];
let picked = new Set();
let last = null;
let acceptAs;

const reviewable = () => liveClasses().filter(({ name }) => inModel(name));

export function review(name = [state.view.name, state.drawing].find(inModel) ?? reviewable()[0]?.name) {
  select(null);
  [taken, crops, picked, last, acceptAs] = [new Map(), [], new Set(), null, name];
  update({ reviewing: name });
  $("crop-grid").scrollTop = 0;
}

export const close = () => update({ reviewing: null });
export const escape = () => (picked.size ? (picked.clear(), update()) : close());

export function pickAll() {
  picked = new Set(picked.size === listed.length ? [] : listed);
  update();
}

/** With Shift, all from the last one that was picked. */
function pick(crop, { shiftKey }) {
  const ends = [shiftKey && listed.includes(last) ? last : crop, crop].map((each) => listed.indexOf(each));
  const verb = picked.has(crop) ? "delete" : "add";
  for (const each of listed.slice(Math.min(...ends), Math.max(...ends) + 1)) picked[verb](each);
  last = crop;
  update();
}

export function judge(wrong) {
  const changes = [...Map.groupBy(picked, ({ id }) => id)].map(([id, found]) => ({
    photo: photoOf(id),
    add: found.map((each) => ({ ...each, wrong, name: wrong ? each.name : acceptAs })),
  }));
  picked.clear();
  if (changes.length) edit(changes);
}

function tile(crop) {
  const [photo, [x0, y0, x1, y1]] = [photoOf(crop.id), crop.xyxy];
  const margin = Math.max(MARGIN * Math.max(x1 - x0, y1 - y0), 6);
  const part = inside([x0 - margin, y0 - margin, x1 + margin, y1 + margin], photo).map(Math.round);
  const choice = element(
    "button",
    { className: "card", ariaLabel: `${crop.name} in ${photo.name}`, onclick: (event) => pick(crop, event) },
    miniature(
      part,
      picture(photo, 256, part, { fetchPriority: "low", loading: "lazy" }),
      outline(crop, part),
    ),
    element(
      "span",
      { className: "caption" },
      element("b", {}, crop.score.toFixed(2)),
      element("span", {}, photo.name),
    ),
  );
  choice.dataset.repeats = "";
  const title = `Show it in ${photo.name}`;
  const onclick = () => (show(photo), select(crop));
  const open = element("button", { className: "open", title, ariaLabel: title, onclick }, icon("open"));
  return element("div", { className: "crop" }, choice, open);
}

const tiles = shelf($("crop-grid"), tile, (node, crop) => (node.firstChild.ariaPressed = picked.has(crop)));

function takeNew() {
  const fresh = [];
  for (const { id } of state.work.photos) {
    const finding = state.found[id];
    if (taken.has(id) || finding?.model_version !== state.work.model_version) continue;
    taken.set(id, finding);
    const own = finding.detections.filter(({ name }) => name === state.reviewing);
    fresh.push(...own.map((found) => ({ ...found, kind: "found", id })));
  }
  const sign = $("crop-sort").value === "best" ? -1 : 1;
  crops = crops.concat(fresh.sort((a, b) => sign * (a.score - b.score)));
}

const isOpen = (crop) =>
  crop.score >= state.threshold &&
  photoOf(crop.id) &&
  !summary(photoOf(crop.id)).drawn.some((box) => settles(box, crop));

export function render() {
  if (!inModel(state.reviewing)) state.reviewing = null;
  $("crops").hidden = !state.reviewing;
  $("stage").hidden = !!state.reviewing;
  if (!state.reviewing) return;
  const outdated = () =>
    [...taken.values()].some(({ model_version }) => model_version !== state.work.model_version);
  if (crops[0]?.name !== state.reviewing || (outdated() && !crops.some(isOpen)))
    [taken, crops] = [new Map(), []];
  takeNew();
  listed = crops.filter(isOpen);
  picked = new Set(listed.filter((crop) => picked.has(crop)));

  const choices = reviewable().map(({ name }) => [name, name]);
  offer($("crop-class"), choices, state.reviewing);
  const names = liveClasses().map(({ name }) => name);
  if (!names.includes(acceptAs)) acceptAs = state.reviewing;
  offer(
    $("crop-as"),
    names.map((name) => [name, `as ${name}`]),
    acceptAs,
  );
  $("crop-update").hidden = !outdated();
  $("crop-all").disabled = !listed.length;
  say($("crop-all"), picked.size && picked.size === listed.length ? "Select none" : "Select all");
  for (const [id, verb] of Object.entries({ "crop-accept": "Accept", "crop-wrong": "Wrong" })) {
    $(id).disabled = !picked.size;
    say($(id).lastElementChild, picked.size ? `${verb} ${picked.size}` : verb);
  }
  const advice = listed.length ? "Shift-click selects a run." : "Lower the threshold to see fainter ones.";
  const more = state.work.photos.some(({ id }) => !taken.has(id)) ? " so far" : "";
  say($("crop-hint"), `${count(listed.length, "open detection")}${more}. ${advice}`);
  tiles.show(listed);
}

$("crop-class").onchange = ({ target }) => review(target.value);
$("crop-as").onchange = ({ target }) => (acceptAs = target.value);
$("crop-sort").onchange = $("crop-update").onclick = () => review(state.reviewing);
