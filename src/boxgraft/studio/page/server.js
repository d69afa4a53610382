// Talking to the server. An edit waits in local storage until the server has it on disk.

import { $, say, toast } from "./dom.js";
import { currentPhoto, state, update } from "./state.js";

const BUSY_MS = 250;
const IDLE_MS = 1500;
const UNSENT = "boxgraft:unsent:";

export async function request(path, { json, ...options } = {}) {
  if (json)
    Object.assign(options, { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } });
  const response = await fetch(path, options).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `the server answered ${response.status}`), {
    status: response.status,
  });
}

export const post = (path, json) => request(path, { method: "POST", json });

export function edit(photo, add, remove = []) {
  const plain = ({ name, xyxy, wrong = false, annotation }) => ({ name, xyxy, wrong, annotation });
  // A key each, so that two tabs don't overwrite each other's. The keys sort by time.
  const key = `${UNSENT}${Date.now()}-${String(state.unsent.length).padStart(6, "0")}`;
  const unsent = {
    key,
    folder: state.work.folder,
    photo: photo.id,
    add: add.map(plain),
    remove: remove.map(plain),
  };
  state.unsent.push(unsent);
  sync();
  update();
  localStorage.setItem(key, JSON.stringify(unsent));
}

let revision = 0;
let queue = Promise.resolve();
let timer;

/** Send the waiting edits, then ask what has changed. Calls take turns, so answers can't cross. */
export function sync() {
  queue = queue.then(async () => {
    clearTimeout(timer);
    try {
      await exchange();
    } catch (error) {
      update({ offline: error.message });
    }
    $("offline").hidden = !state.offline;
    say(
      $("offline"),
      `Not saving: ${state.offline}. Boxes that you draw wait in this browser until it is back.`,
    );
    timer = setTimeout(sync, !state.offline && (state.progress || state.asked) ? BUSY_MS : IDLE_MS);
  });
  return queue;
}

async function exchange() {
  const sent = [...state.unsent];
  for (const { key, photo, add, remove } of sent) {
    await post(`photos/${photo}/boxes`, { add, remove }).catch((error) => {
      if (![400, 404, 422].includes(error.status)) throw error;
      toast(`The box was not saved: ${error.message}`, { error: true });
    });
    localStorage.removeItem(key);
  }
  const news = await (
    await request(`work?after=${revision}&first=${currentPhoto()?.id ?? state.photoId}`)
  ).json();
  const moved = news.work && news.work.folder !== state.work?.folder;
  if (news.problem && news.problem !== sessionStorage.problem) toast(news.problem, { error: true });
  sessionStorage.problem = news.problem;
  revision = news.revision;
  update({
    work: news.work ?? state.work,
    found: { ...state.found, ...news.found },
    progress: news.progress,
    unsent: moved ? leftOver(news.work.folder) : state.unsent.filter((each) => !sent.includes(each)),
    offline: false,
  });
}

/** The edits of an earlier visit that never arrived. */
function leftOver(folder) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(UNSENT));
  return keys
    .sort()
    .map((key) => JSON.parse(localStorage.getItem(key)))
    .filter((each) => each.folder === folder);
}
