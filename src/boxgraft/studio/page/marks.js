// What follows from a photo's boxes and detections: which detections are still open, and which examples missed.

import { iou } from "./geometry.js";
import { classOf, currentPhoto, inModel, onUpdate, state } from "./state.js";

const MATCH = 0.5;
const SAME_OBJECT = 0.7;

export const same = (a, b) =>
  a.name === b?.name && !a.wrong === !b.wrong && String(a.xyxy) === String(b.xyxy);

const matches = (a, b) => a.name === b.name && iou(a.xyxy, b.xyxy) > MATCH;

/** A box of its name answers for a detection, and so does an example of any name on the same object. */
export const settles = (box, found) =>
  matches(box, found) || (!box.wrong && iou(box.xyxy, found.xyxy) > SAME_OBJECT);

/** These detections as examples, the best first. Of several names for one object, the best is taken. */
export function asExamples(detections) {
  const taken = [];
  for (const found of detections.toSorted((a, b) => b.score - a.score)) {
    if (!taken.some((box) => box.name !== found.name && settles(box, found))) taken.push(found);
  }
  return taken;
}

let held = null;

// A new model's detections wait while the user has a hand on the photo.
onUpdate(() => {
  const id = currentPhoto()?.id;
  const busy = (state.selected || state.gesture) && held?.id === id && held.finding;
  if (!busy) held = { id, finding: state.found[id] };
});

export const findingOf = ({ id }) => (held?.id === id ? held.finding : state.found[id]);

const waiting = ({ id }) => state.unsent.map((edit) => edit.photos[id]).filter(Boolean);

/** With the edits that are on their way. */
export function boxesOf(photo) {
  let boxes = photo.boxes.filter(({ name }) => classOf(name)?.kind !== "forgotten");
  for (const { add, remove } of waiting(photo)) {
    boxes = [...boxes.filter((box) => ![...remove, ...add].some((other) => same(box, other))), ...add];
  }
  return boxes;
}

export const shown = ({ name, score }) => score >= state.threshold && inModel(name);

function summarise(photo, finding) {
  const boxes = boxesOf(photo);
  const all = (finding?.detections ?? []).map((found, place) => ({
    ...found,
    kind: "found",
    doubt: finding.doubts[place],
  }));
  const [found, unsettled] = [
    all.filter(shown),
    all.filter((one) => !boxes.some((box) => settles(box, one))),
  ];
  const looked = finding?.model_version === state.work.model_version && !finding.problem;
  const drawn = boxes.map((box) => {
    const score = found.find((one) => matches(box, one))?.score;
    const missed = looked && !box.wrong && !score && inModel(box.name);
    return { ...box, kind: box.wrong ? "wrong" : "example", score, missed };
  });
  return {
    looked,
    found,
    drawn,
    open: unsettled.filter(shown),
    doubtful: unsettled.filter(({ doubt }) => doubt),
    examples: drawn.filter(({ wrong }) => !wrong),
    missed: drawn.filter(({ missed }) => missed),
  };
}

const summaries = new WeakMap();

/** Each redraw asks for every photo's, so it is kept until something that it rests on changes. */
export function summary(photo) {
  const finding = findingOf(photo);
  const grounds = [finding, state.threshold, state.work.model_version, ...waiting(photo)];
  const kept = summaries.get(photo);
  if (kept?.grounds.length !== grounds.length || grounds.some((each, place) => each !== kept.grounds[place]))
    summaries.set(photo, { grounds, value: summarise(photo, finding) });
  return summaries.get(photo).value;
}

export function marks(photo) {
  const { open, drawn } = summary(photo);
  return [...open, ...drawn, ...(state.drafts[photo.id] ?? [])];
}
