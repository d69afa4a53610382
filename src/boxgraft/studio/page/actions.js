// What a button or a key does.

import { count, element, toast } from "./dom.js";
import { edit, post, request, sync } from "./server.js";
import { currentPhoto, marks, ownClasses, same, state, update } from "./state.js";

const PHOTO_NAME = /^[^.].*\.(jpe?g|jpe|jfif|mpo|png|bmp|gif|webp|tiff?|hei[cf]|avif|jp2|p[bgpn]m)$/i;
const MOST_BYTES = 64 * 2 ** 20;

/** Run a request after the edits that came before it, and show its result or its failure. */
async function attempt(what, run) {
  await sync();
  try {
    await run();
  } catch (error) {
    toast(`Could not ${what}: ${error.message}`, { error: true });
  }
  await sync();
}

export const undo = () =>
  attempt("undo", () => state.work.undo && travel("undo", `Undid ${state.work.undo}.`));
export const redo = () =>
  attempt("redo", () => state.work.redo && travel("redo", `Redid ${state.work.redo}.`));

async function travel(path, message) {
  await post(path);
  toast(message, { seconds: 2.5 });
}

/** The button undoes only what the message tells of, not whatever has happened since. */
async function offerUndo(message) {
  await sync();
  const label = state.work.undo;
  const run = () =>
    state.work.undo === label ? undo() : toast("More has changed since. Undo goes back step by step.");
  toast(message, { action: { label: "Undo", run } });
}

export async function teach(afresh = false) {
  if (state.asked) return;
  update({ asked: true, selected: null });
  await attempt("teach", async () => {
    const { notes } = await (await post(`learn?afresh=${afresh}`)).json();
    if (notes.length) toast(notes.join(" "));
  });
  update({ asked: false });
}

export const forget = (name) =>
  attempt(`forget ${name}`, async () => {
    await post("forget", { name });
    if (state.drawing === name) update({ drawing: null });
    await offerUndo(`Forgot ${name}.`);
  });

export const restore = (name) => attempt(`restore ${name}`, () => post("restore", { name }));

export function show(photo) {
  if (!photo) return;
  history.replaceState(null, "", `#${photo.id}`);
  update({ photoId: photo.id, selected: null });
}

export const stepPhoto = (by) => show(state.work.photos[state.work.photos.indexOf(currentPhoto()) + by]);

export function removePhoto() {
  const photo = currentPhoto();
  attempt("remove the photo", async () => {
    await request(`photos/${photo.id}`, { method: "DELETE" });
    stepPhoto(state.work.photos.at(-1).id === photo.id ? -1 : 1);
    await offerUndo(`Removed ${photo.name}.`);
  });
}

export function stepMark(by) {
  const all = marks(currentPhoto());
  const place = all.findIndex((mark) => same(mark, state.selected));
  update({ selected: all.at((Math.max(place, by < 0 ? 0 : -1) + by) % all.length) ?? null });
}

export function drawn(xyxy) {
  if (!state.drawing) return update({ selected: { kind: "draft", name: "", xyxy } });
  state.selected = null;
  edit(currentPhoto(), [{ name: state.drawing, xyxy }]);
}

/** Make the selected mark an example with these changes. */
export function amend(changes) {
  const old = state.selected;
  const box = { name: old.name, xyxy: old.xyxy, ...changes };
  if (!box.name) return update({ selected: { ...old, ...changes } });
  state.selected = { ...box, kind: "example" };
  if (old.kind !== "example" || !same(box, old)) edit(currentPhoto(), [box], isKept(old) ? [old] : []);
}

export function name(typed) {
  const tidy = typed.trim().replace(/\s+/g, " ");
  if (!tidy) return;
  const known = state.work.classes.find((each) => each.name.toLowerCase() === tidy.toLowerCase());
  amend({ name: known?.name ?? tidy });
  update({ drawing: known?.name ?? tidy, selected: null });
}

/** With `onward`, the next detection is selected, so that a key can go through them all. */
export function judge(wrong, onward = false) {
  const [photo, mark] = [currentPhoto(), state.selected];
  if (mark?.kind !== "found") return;
  const place = marks(photo).findIndex((other) => same(other, mark));
  edit(photo, [{ ...mark, wrong }]);
  const open = marks(photo).filter(({ kind }) => kind === "found");
  update({ selected: (onward && (open[place] ?? open[0])) || null });
}

export function acceptAll() {
  const open = marks(currentPhoto()).filter(({ kind }) => kind === "found");
  state.selected = null;
  if (open.length) edit(currentPhoto(), open);
}

export function deleteMark() {
  const mark = state.selected;
  if (!mark || mark.kind === "found") return;
  if (isKept(mark)) edit(currentPhoto(), [], [mark]);
  update({ selected: null });
}

const isKept = ({ kind }) => kind === "example" || kind === "wrong";

export function choose(className) {
  if (className && state.selected?.kind === "draft") name(className);
  else update({ drawing: className });
}

export const chooseNumber = (number) => ownClasses()[number - 1] && choose(ownClasses()[number - 1].name);

export function setThreshold(value) {
  update({ threshold: Math.round(100 * Math.min(Math.max(value, 0.1), 0.95)) / 100 });
  localStorage.setItem("boxgraft:threshold", state.threshold);
}

let uploading = Promise.resolve();

/** From a folder, only what is named as a photo is tried. */
export function upload(files, fromFolder = false) {
  const photos = files.filter((file) => !fromFolder || PHOTO_NAME.test(file.name));
  photos.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  if (!photos.length) return toast("There are no photos in that folder.", { error: true });
  uploading = uploading.then(async () => {
    const failures = [];
    for (const [done, file] of photos.entries()) {
      update({ uploads: { doing: "Adding photos", done, total: photos.length } });
      await send(file).catch((error) => failures.push(error.message));
      if (done === 0) sync();
    }
    await sync();
    update({ uploads: null });
    const reasons = [...new Set(failures)].slice(0, 3).join("; ");
    if (failures.length)
      toast(`Could not add ${count(failures.length, "file")}. ${reasons}`, { error: true });
  });
}

async function send(file) {
  // The server would refuse it too, but a browser reports a refusal in mid-upload as a lost connection.
  if (file.size > MOST_BYTES) throw new Error(`${file.name}: over the limit of 64 MiB`);
  const body = new FormData();
  body.append("image", file);
  await request("photos", { method: "POST", body });
}

export async function download(file) {
  const close = toast(`Preparing ${file}…`, { seconds: 0 });
  await attempt(`download ${file}`, async () => {
    const href = URL.createObjectURL(await (await request(`download/${file}`)).blob());
    element("a", { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  close();
}
