// What a button or a key does to the work as a whole.

import { attempt } from "./attempt.js";
import { letGo, select } from "./boxes.js";
import { element, retract, toast } from "./dom.js";
import { clamp } from "./geometry.js";
import { post, request, sync } from "./server.js";
import { currentPhoto, photoOf, state, update } from "./state.js";

/** A box that is not saved yet is the last thing that was done. */
export const undo = () => (state.selected?.kind === "draft" ? letGo() : travel("undo", "Undid"));
export const redo = () => travel("redo", "Redid");

let travelling = Promise.resolve();

function travel(way, done) {
  select(null);
  const run = async () => {
    const { [way]: label, photos } = state.work;
    if (!label) return;
    await post(way);
    await sync();
    const before = new Set(photos);
    const changed = state.work.photos.filter((photo) => !before.has(photo));
    if (changed.length === 1 && !state.reviewing) show(changed[0]);
    toast(`${done} ${label}.`, { topic: "history", seconds: 2.5 });
  };
  travelling = travelling.then(() => attempt(way, run));
}

export async function teach(afresh = false) {
  if (state.asked) return;
  select(null);
  update({ asked: true });
  await attempt("teach", async () => {
    const answer = await post(`learn?afresh=${afresh}`).catch((error) => {
      if (error.status !== 409) throw error;
    });
    const notes = answer
      ? (await answer.json()).notes
      : ["The lesson was stopped, so the model is as it was."];
    if (notes.length) toast(notes.join(" "), { topic: "teach" });
  });
  update({ asked: false });
}

export const stop = () => attempt("stop", () => post("stop"));

export const forget = (name) =>
  attempt(`forget ${name}`, async () => {
    await post("forget", { name });
    if (state.drawing === name) state.drawing = null;
    toast(`Forgot ${name}.`, { action: { label: "Undo", run: () => restore(name) } });
  });

export const restore = (name) => attempt(`restore ${name}`, () => post("restore", { name }));

export function show(photo) {
  if (!photo) return;
  select(null);
  history.replaceState(null, "", `#${photo.id}`);
  update({ photoId: photo.id, reviewing: null, gesture: null });
}

function neighbour(by) {
  const place = state.listed.indexOf(currentPhoto().id);
  return photoOf(state.listed[place < 0 ? 0 : place + by]);
}

export const stepPhoto = (by) => show(neighbour(by));

export function removePhoto() {
  const [photo, next] = [currentPhoto(), neighbour(1) ?? neighbour(-1)];
  const bringBack = async () => {
    await attempt(`restore ${photo.name}`, () => post(`photos/${photo.id}/restore`));
    show(photoOf(photo.id));
  };
  select(null);
  attempt("remove the photo", async () => {
    await request(`photos/${photo.id}`, { method: "DELETE" });
    if (currentPhoto().id === photo.id) show(next);
    toast(`Removed ${photo.name}.`, { topic: photo.id, action: { label: "Undo", run: bringBack } });
  });
}

/** A photo that was suggested and left without a box is not suggested again, nor are its like. */
export async function nextToCheck() {
  if (state.choosing) return;
  select(null);
  update({ choosing: true });
  await attempt("choose a photo", async () => {
    const from = state.photoId;
    const [best] = await (await post("suggest", { count: 1, passed: Object.keys(state.reasons) })).json();
    if (!best) {
      const why = state.progress
        ? "The model has yet to look at the other photos."
        : "Every photo has a box, or was suggested already.";
      return toast(why, { topic: "choose a photo" });
    }
    if (state.photoId !== from || state.selected || state.gesture) return; // The user has moved on.
    state.reasons[best.photo] = best.reason;
    show(photoOf(best.photo));
  });
  update({ choosing: false });
}

export function setThreshold(value) {
  update({ threshold: Math.round(100 * clamp(value, 0.1, 0.95)) / 100 });
  localStorage.setItem("boxgraft:threshold", state.threshold);
}

export async function download(file) {
  toast(`Preparing ${file}…`, { topic: file, seconds: 0 });
  await attempt(`download ${file}`, async () => {
    const href = URL.createObjectURL(await (await request(`download/${file}`)).blob());
    element("a", { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  retract(file);
}
