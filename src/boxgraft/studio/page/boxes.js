// Selecting, drawing, naming and judging the boxes of the photo that is shown.

import { $, toast, token } from "./dom.js";
import { inside, moved, stretched, thinnest } from "./geometry.js";
import { asExamples, marks, same, summary } from "./marks.js";
import { offerRename } from "./renaming.js";
import { edit, get } from "./server.js";
import { classCalled, currentPhoto, ownClasses, state, tidy, update } from "./state.js";

const change = (add, remove, group) => edit([{ photo: currentPhoto(), add, remove }], group);
const isSaved = ({ kind }) => kind === "example" || kind === "wrong";
const drafts = () => state.drafts[currentPhoto().id] ?? [];

function replaceDraft(old, ...others) {
  const kept = drafts().filter((draft) => draft !== old);
  state.drafts[currentPhoto().id] = [...kept, ...others];
}

/** Every change of the selection passes here, so a name that was typed counts, even without Enter. */
export function select(mark, { byKeys = false, byTouch = false } = {}) {
  const left = state.selected;
  if (left && typedName() && (typedName() !== left.name || left.kind === "draft")) save({});
  else if (left?.proposals && left !== mark) replaceDraft(left);
  // Saving may have settled or replaced the mark that is asked for.
  const selected = mark && (marks(currentPhoto()).find((other) => same(other, mark)) ?? null);
  update({ selected, byKeys, typed: null, seeking: null });
  if (selected && !byKeys && !(byTouch && selected.name)) focusName();
  else if (left || selected) $("viewport").focus({ preventScroll: true });
}

export function focusName() {
  $("name").focus({ preventScroll: true });
  if (state.typed === null) $("name").select();
}

const typedName = () => tidy(state.typed ?? "");

/** Make the selected mark an example, under the name in the field, with these changes. */
function save(changes, group) {
  const [old, typed] = [state.selected, typedName()];
  const known = typed && classCalled(typed)?.name;
  if (known && known !== typed) {
    const action = { label: "Rename the class", run: () => offerRename(known, typed) };
    toast(`Saved as “${known}”: “${typed}” is another spelling of that class.`, {
      topic: "spelling",
      action,
    });
  }
  const box = { name: known || typed || old.name, xyxy: old.xyxy, ...changes };
  if (typed || old.kind === "draft") state.drawing = box.name;
  if (old.kind === "draft") replaceDraft(old);
  Object.assign(state, { selected: { ...box, kind: "example" }, typed: null });
  if (old.kind !== "example" || !same(box, old)) change([box], isSaved(old) ? [old] : [], group);
}

/** Enter, Accept and Save. */
export function confirm() {
  const mark = state.selected;
  if (!mark || !(typedName() || mark.name)) return;
  const after = following(mark);
  if (mark.kind !== "wrong" || (typedName() && typedName() !== mark.name)) save({});
  after();
}

/** A detection is marked wrong, and any other box is deleted. */
export function reject() {
  const mark = state.selected;
  if (!mark) return;
  const after = following(mark);
  Object.assign(state, { selected: null, typed: null });
  if (mark.kind === "draft") replaceDraft(mark);
  else if (isSaved(mark)) change([], [mark]);
  else change([{ ...mark, wrong: true }]);
  after();
}

/** What to do when `mark` is dealt with: go on to a box that waits for a name or, by keys, to a detection. */
function following(mark) {
  const [photo, { byKeys }] = [currentPhoto(), state];
  const place = summary(photo).open.findIndex((other) => same(other, mark));
  return () => {
    const { open } = summary(photo);
    const [unnamed] = mark.kind === "draft" && state.selected ? drafts() : [];
    if (unnamed) replaceDraft(unnamed, { ...unnamed, name: state.drawing });
    if (unnamed) select(drafts().at(-1));
    else select((byKeys && place >= 0 && (open[place] ?? open[0])) || null, { byKeys });
    if (!state.selected) $("viewport").focus({ preventScroll: true });
  };
}

/** Esc: the name stays as it was, and a draft goes. */
export function letGo() {
  state.typed = null;
  if (state.selected?.kind === "draft") replaceDraft(state.selected);
  select(null);
}

export function acceptAll() {
  select(null);
  const { open } = summary(currentPhoto());
  if (open.length) change(asExamples(open));
}

export function stepMark(by) {
  const all = marks(currentPhoto());
  const place = all.findIndex((mark) => same(mark, state.selected));
  const mark = all.at((Math.max(place, by < 0 ? 0 : -1) + by) % all.length);
  select(mark ?? null, { byKeys: mark?.kind !== "draft" });
}

function draft(mark, options) {
  replaceDraft(null, { kind: "draft", name: state.drawing ?? "", ...mark });
  select(drafts().at(-1), options);
}

export function drawn(xyxy) {
  if (state.drawing) change([{ name: state.drawing, xyxy }]);
  else draft({ xyxy });
}

/** For the keyboard, which can then move and resize it. */
export function drawInMiddle([x0, y0, x1, y1]) {
  const [across, down] = [(x1 - x0) / 3, (y1 - y0) / 3];
  draft({ xyxy: inside([x0 + across, y0 + down, x1 - across, y1 - down], currentPhoto()) });
}

/** A detection that is reshaped is thereby accepted. */
export function reshape(xyxy, group) {
  const old = state.selected;
  if (old.kind === "draft") {
    replaceDraft(old, (state.selected = { kind: "draft", name: old.name, xyxy }));
    return update();
  }
  const { typed } = state;
  state.typed = null; // It may be half a name.
  save({ xyxy }, group);
  update({ typed });
}

let nudging = {};

/** A run of nudges is one step. */
export function nudge(by, resize) {
  const [mark, photo] = [state.selected, currentPhoto()];
  const xyxy = resize ? stretched(mark.xyxy, [2, 3], by, photo) : moved(mark.xyxy, by, photo);
  if (
    mark.kind === "wrong" ||
    thinnest(xyxy) < 1 ||
    (resize && String(xyxy.slice(0, 2)) !== String(mark.xyxy.slice(0, 2)))
  )
    return;
  const group = nudging.xyxy === String(mark.xyxy) ? nudging.group : token();
  nudging = { group, xyxy: String(xyxy) };
  reshape(xyxy, group);
}

/** A proposed box is a draft that goes again if it is left untouched. */
export async function propose(point, options) {
  update({ seeking: point });
  const path = `photos/${currentPhoto().id}/proposals?x=${point[0]}&y=${point[1]}`;
  const proposals = await get(path).catch((error) => error);
  if (state.seeking !== point) return;
  if (proposals.length) return draft({ xyxy: proposals[0], proposals }, options);
  update({ seeking: null });
  const cause = proposals.message ?? "nothing stands out there";
  toast(`No box to propose: ${cause}. Drag to draw one.`, { topic: "proposal" });
}

export function nextProposal() {
  const old = state.selected;
  const xyxy = old.proposals[(old.proposals.indexOf(old.xyxy) + 1) % old.proposals.length];
  replaceDraft(old, (state.selected = { ...old, xyxy }));
  update();
}

/** The class of the next boxes, and of one that waits for its name. */
export function choose(name) {
  if (!name || !(state.selected?.kind === "draft" || state.typed !== null)) return update({ drawing: name });
  state.typed = name;
  confirm();
}

export const chooseNumber = (number) => ownClasses()[number - 1] && choose(ownClasses()[number - 1].name);
