// Talking to the server. An edit waits in the outbox until the server has it on disk.

import { count, retract, toast } from "./dom.js";
import * as outbox from "./outbox.js";
import { currentPhoto, photoOf, state, update } from "./state.js";

const BUSY_MS = 300;
const IDLE_MS = 1500;

/** Unless `anyWork`, a server that has come back on another work folder refuses it. */
export async function request(path, { json, anyWork = false, ...options } = {}) {
  const headers = anyWork ? {} : { "Boxgraft-Work": state.work.id };
  if (json) [options.body, headers["Content-Type"]] = [JSON.stringify(json), "application/json"];
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `the server answered ${response.status}`), {
    status: response.status,
  });
}

export const get = async (path, options) => (await request(path, options)).json();
export const post = (path, json) => request(path, { method: "POST", json });

/** One step, given as { photo, add, remove } for each photo. Steps of one `group` are undone together. */
export function edit(changes, group) {
  const plain = ({ name, xyxy, wrong, annotation }) => ({ name, xyxy, wrong, annotation });
  const photos = Object.fromEntries(
    changes.map(({ photo, add = [], remove = [] }) => [
      photo.id,
      { add: add.map(plain), remove: remove.map(plain) },
    ]),
  );
  const unsent = { work: state.work.id, sent: outbox.stamp(), group, photos };
  outbox.keep(unsent);
  update(waiting(state.work, [...state.unsent, unsent]));
  sync();
}

const waiting = (work, unsent) => ({ unsent, anyPort: outbox.share(work.id, unsent) });

let revision = 0;
let running = Promise.resolve();
let next, timer;

/** Send the waiting edits, then ask what has changed. Calls take turns, so answers can't cross. */
export function sync() {
  return (next ??= running = running.then(turn, turn));
}

async function turn() {
  next = null;
  clearTimeout(timer);
  const { done = [], ...changes } = await exchange().catch((error) => ({ offline: error.message }));
  const busy = !changes.offline && (changes.progress || state.asked);
  timer = setTimeout(sync, busy ? BUSY_MS : IDLE_MS);
  const left = state.unsent.filter((each) => !done.includes(each));
  update({ ...changes, ...(done.length ? waiting(state.work, left) : {}) });
}

/** Returns the edits that are done with. */
async function send() {
  const done = [];
  for (const unsent of [...state.unsent]) {
    const { photos, group, sent } = unsent;
    try {
      await post("boxes", { photos, group, sent });
    } catch (error) {
      if (error.status === 409) break;
      if (![400, 404, 422].includes(error.status)) throw error;
      toast(`The box was not saved: ${error.message}`, { error: true });
    }
    outbox.discard(unsent);
    done.push(unsent);
  }
  return done;
}

async function exchange() {
  const done = await send();
  const news = await get(`work?after=${revision}&first=${currentPhoto()?.id ?? state.photoId}`, {
    anyWork: true,
  });
  const changes =
    news.work && news.work.id !== state.work?.id
      ? { ...(await arrive(news.work)), work: news.work, found: news.found }
      : {
          done,
          work: news.work ? withKnownPhotos(news.work) : state.work,
          found: { ...state.found, ...news.found },
        };
  if (!news.problem) retract("problem");
  else if (news.problem !== sessionStorage.problem) toast(news.problem, { topic: "problem", error: true });
  sessionStorage.problem = news.problem;
  revision = news.revision;
  return { ...changes, progress: news.progress, offline: false };
}

/** A photo that has not changed stays the same object, so that what was worked out for it holds. */
function withKnownPhotos(work) {
  const known = (photo) =>
    JSON.stringify(photo) === JSON.stringify(photoOf(photo.id)) ? photoOf(photo.id) : photo;
  return { ...work, photos: work.photos.map(known) };
}

/** Begin on a work folder, with the edits that wait for it. Those for any other stay where they are. */
async function arrive(work) {
  const cookies = await get(`unsent/${work.id}`, { anyWork: true }).catch(() => ({}));
  const unsent = outbox.collect(work.id, cookies);
  const others = outbox.stored().filter((edit) => edit.work !== work.id).length;
  const message = `This browser holds ${count(others, "change")} for another work folder. Serve that one to save them.`;
  if (others) toast(message, { topic: "elsewhere", seconds: 0 });
  else retract("elsewhere");
  if (unsent.length) sync();
  return {
    ...waiting(work, unsent),
    selected: null,
    typed: null,
    drawing: null,
    reviewing: null,
    reasons: {},
  };
}
