// Who owns the keyboard: a dialog or a control that has the focus; else the selected box; else the page.
//
// A selected box takes every letter for its name. Only one that was reached with the arrow keys leaves A, X and
// N as commands, so that a hand can go through a photo's detections.

import * as actions from "./actions.js";
import * as boxes from "./boxes.js";
import * as crops from "./crops.js";
import { $ } from "./dom.js";
import * as gestures from "./gestures.js";
import { currentPhoto, state, update } from "./state.js";
import { scale, visiblePart, zoomBy } from "./viewport.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const NUDGE_PX = 2;

/** A key that is held down must not do this to one thing after another. */
const once = (run) => (event) => event.repeat || run(event);

const ANYWHERE = {
  t: once((event) => actions.teach(event.shiftKey)),
  c: once(actions.nextToCheck),
  "[": () => actions.setThreshold(state.threshold - 0.05),
  "]": () => actions.setThreshold(state.threshold + 0.05),
  "?": () => $("keys").togglePopover(),
};

const ON_CROPS = { ...ANYWHERE, a: once(() => crops.judge(false)), x: once(() => crops.judge(true)) };

const ON_PHOTO = {
  ...ANYWHERE,
  arrowleft: () => actions.stepPhoto(-1),
  arrowright: () => actions.stepPhoto(1),
  arrowup: () => boxes.stepMark(-1),
  arrowdown: () => boxes.stepMark(1),
  a: once((event) => event.shiftKey && boxes.acceptAll()),
  b: once(() => boxes.drawInMiddle(visiblePart())),
  h: () => $("marks").classList.toggle("bare"),
  "+": () => zoomBy(1.5),
  "=": () => zoomBy(1.5),
  "-": () => zoomBy(1 / 1.5),
  0: () => zoomBy(0),
};
for (let number = 1; number <= 9; number++) ON_PHOTO[number] = () => boxes.chooseNumber(number);

const ON_BOX = { enter: once(boxes.confirm), delete: once(boxes.reject) };

const ON_BOX_BY_KEYS = {
  a: once((event) =>
    event.shiftKey ? boxes.acceptAll() : state.selected.kind === "found" && boxes.confirm(),
  ),
  x: once(() => state.selected.kind === "found" && boxes.reject()),
  n: () => (boxes.focusName(), update({ typed: $("name").value })),
  backspace: once(() => state.selected.kind !== "found" && boxes.reject()),
};

function nudge(event, key) {
  const step = Math.max(Math.round(NUDGE_PX / scale()), 1) * (event.repeat ? 3 : 1);
  boxes.nudge(
    ARROWS[key].map((sign) => sign * step),
    event.altKey,
  );
}

function escape() {
  if (state.gesture) gestures.cancel();
  else if (state.reviewing) crops.escape();
  else boxes.letGo();
}

/** What the key does, or nothing if it is the browser's to handle. */
function commandFor(event, key) {
  const [{ target }, { selected, byKeys, typed }] = [event, state];
  if (document.querySelector("dialog[open]") || event.isComposing) return;
  if (key === "escape") return !document.querySelector(":popover-open") && escape;
  if (state.gesture || (target === $("name") && typed !== null)) return;
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    const all = state.reviewing && crops.pickAll;
    return {
      z: event.shiftKey ? actions.redo : actions.undo,
      y: actions.redo,
      a: all,
      backspace: once(boxes.reject),
    }[key];
  }
  if (!currentPhoto() || target.matches("select")) return;
  if (target.matches("[type=range]") && key in ARROWS) return;
  if (target.matches("button, summary") && (key === "enter" || key === " ")) return;
  if (selected && event.shiftKey && key in ARROWS) return () => nudge(event, key);
  if (event.altKey && /^(arrow|[a-z]$)/.test(key)) return;
  if (!selected) return (state.reviewing ? ON_CROPS : ON_PHOTO)[key];

  const command = ON_BOX[key] ?? (byKeys && typed === null ? ON_BOX_BY_KEYS[key] : undefined);
  const writes = [...key].length === 1 || ["backspace", "dead", "process", "home", "end"].includes(key);
  if (command || !writes || (byKeys && !/\p{L}/u.test(key) && key in ON_PHOTO))
    return command ?? ON_PHOTO[key];
  boxes.focusName(); // The browser then puts the letter there.
  state.typed ??= $("name").value;
}

window.addEventListener("keydown", (event) => {
  // Choosing from a list of suggestions sends no key.
  const run = state.work && event.key && commandFor(event, event.key.toLowerCase());
  if (!run) return;
  event.preventDefault();
  run(event);
});

// A list that was opened with the mouse hands the keys back.
for (const select of document.querySelectorAll("main select")) {
  for (const type of ["pointerdown", "keydown"]) select.addEventListener(type, () => (select.by = type));
  select.addEventListener("change", () => select.by === "keydown" || select.blur());
}
