// Wiring: controls to actions, and the state to the views.

import * as actions from "./actions.js";
import * as boxes from "./boxes.js";
import * as classes from "./classes.js";
import * as crops from "./crops.js";
import { $, icon } from "./dom.js";
import * as editor from "./editor.js";
import "./keys.js";
import * as photos from "./photos.js";
import { offerRename } from "./renaming.js";
import { sync } from "./server.js";
import { liveClasses, onUpdate, state } from "./state.js";
import * as status from "./status.js";
import "./uploads.js";
import * as viewport from "./viewport.js";

// The first two show the parts of the page, whose sizes the others need.
[status, crops, viewport, editor, photos, classes].forEach((view) => onUpdate(view.render));

for (const button of document.querySelectorAll("button[data-icon]"))
  button.prepend(icon(button.dataset.icon));

const CLICKS = {
  undo: actions.undo,
  redo: actions.redo,
  teach: (event) => actions.teach(event.shiftKey),
  stop: actions.stop,
  next: actions.nextToCheck,
  accept: boxes.confirm,
  wrong: boxes.reject,
  delete: boxes.reject,
  another: boxes.nextProposal,
  "accept-all": boxes.acceptAll,
  "remove-photo": actions.removePhoto,
  "new-class": () => boxes.choose(null),
  "rename-base": () => offerRename(liveClasses().at(-1).name),
  "zoom-in": () => viewport.zoomBy(1.5),
  "zoom-out": () => viewport.zoomBy(1 / 1.5),
  "zoom-fit": () => viewport.zoomBy(0),
  review: () => crops.review(),
  "crop-all": crops.pickAll,
  "crop-accept": () => crops.judge(false),
  "crop-wrong": () => crops.judge(true),
  "crop-close": crops.close,
};
for (const [id, run] of Object.entries(CLICKS)) $(id).onclick = run;
for (const button of document.querySelectorAll("[data-download]")) {
  button.onclick = () => ($("downloads").hidePopover(), actions.download(button.dataset.download));
}
$("threshold").oninput = ({ target }) => actions.setThreshold(target.valueAsNumber);

// A double click is one click. Its second half would land on the next photo, class or box.
// Not every browser counts clicks and taps in `detail`, which is 0 for a key.
const DOUBLE_MS = 500;
const DOUBLE_PX = 8;
let last;

function single(event) {
  const near = last && Math.hypot(event.pageX - last.pageX, event.pageY - last.pageY) < DOUBLE_PX;
  const second = event.detail > 1 || (event.detail && near && event.timeStamp - last.timeStamp < DOUBLE_MS);
  last = event;
  if (!second || !event.target.closest("button:not([data-repeats])")) return;
  event.preventDefault();
  event.stopPropagation();
}
window.addEventListener("click", single, true);

window.addEventListener("beforeunload", (event) => {
  const drafts = Object.values(state.drafts).flat();
  if (drafts.some(({ proposals }) => !proposals) || state.unsent.some(({ unkept }) => unkept))
    event.preventDefault();
});

sync();
