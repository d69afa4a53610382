// Edits that the server does not have yet, kept in the browser under the id of their work.
//
// Local storage has room for all of them, but each port has its own. Cookies are shared between ports, so
// they hold a copy of as many as fit. Their path has the work's random id, so no other server is sent them.
// An edit may thus be sent twice, and its number tells the server so.

import { token } from "./dom.js";

const PREFIX = "boxgraft:waiting:";
const COOKIES = 8;
const COOKIE_BYTES = 3800;
const YEAR = 365 * 24 * 3600;

const tab = Date.now().toString(36) + token(); // Tabs sort by age.
let number = 0;

export const stamp = () => ({ tab, number: number++ });

const keyOf = ({ work, sent }) => `${PREFIX}${work}:${sent.tab}:${sent.number}`;

export function keep(edit) {
  try {
    localStorage.setItem(keyOf(edit), JSON.stringify(edit));
  } catch {
    edit.unkept = true; // The storage is full. The page asks before it closes.
  }
}

export const discard = (edit) => localStorage.removeItem(keyOf(edit));

export const stored = () =>
  Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => JSON.parse(localStorage.getItem(key)));

function setCookie(work, name, value) {
  const path = new URL(`unsent/${work}`, location).pathname;
  document.cookie = `${name}=${value}; path=${path}; max-age=${value ? YEAR : 0}; samesite=strict`;
}

const encode = (edit) => btoa(String.fromCharCode(...new TextEncoder().encode(JSON.stringify(edit))));
const decode = (text) =>
  JSON.parse(new TextDecoder().decode(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))));

/** Copy the first of these edits to this tab's cookies. Returns whether all of them fit. */
export function share(work, edits) {
  const room = COOKIES * COOKIE_BYTES;
  let text = "";
  const all = edits.every((edit) => {
    const next = JSON.stringify(edit).length < room && `${text}${encode(edit)}.`;
    return next && next.length <= room && (text = next);
  });
  for (let part = 0; part < COOKIES; part++)
    setCookie(work, `boxgraft-${tab}-${part}`, text.slice(part * COOKIE_BYTES, (part + 1) * COOKIE_BYTES));
  return all;
}

/** Take over what earlier pages left for this work, on any port, given the cookies that the server was sent. */
export function collect(work, cookies) {
  const texts = {};
  for (const name of Object.keys(cookies).sort()) {
    const owner = name.split("-")[1];
    texts[owner] = (texts[owner] ?? "") + cookies[name];
  }
  const shared = Object.values(texts).flatMap((text) => text.split(".").slice(0, -1).flatMap(decodeWhole));
  const edits = new Map([...shared, ...stored()].map((edit) => [keyOf(edit), edit]));
  const own = [...edits.values()].filter((edit) => edit.work === work);
  own.forEach(keep);
  for (const name of Object.keys(cookies)) setCookie(work, name, "");
  return own.sort((a, b) =>
    a.sent.tab === b.sent.tab ? a.sent.number - b.sent.number : a.sent.tab.localeCompare(b.sent.tab),
  );
}

/** A browser may drop any one cookie, and the edits that lay in it are then only on their own port. */
function decodeWhole(text) {
  try {
    return [decode(text)];
  } catch {
    return [];
  }
}
