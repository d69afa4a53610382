// Wiring: controls, keys and dropped files to actions, and the state to the views.

import * as actions from "./actions.js";
import * as classes from "./classes.js";
import { $ } from "./dom.js";
import * as editor from "./editor.js";
import * as photos from "./photos.js";
import { sync } from "./server.js";
import { currentPhoto, onUpdate, state, update } from "./state.js";
import * as status from "./status.js";

// The first shows the page, and the editor needs its size.
[status, editor, photos, classes].forEach((view) => onUpdate(view.render));

const CLICKS = {
  undo: actions.undo,
  redo: actions.redo,
  teach: (event) => actions.teach(event.shiftKey),
  accept: () => actions.judge(false),
  wrong: () => actions.judge(true),
  delete: actions.deleteMark,
  "accept-all": actions.acceptAll,
  "remove-photo": actions.removePhoto,
  "new-class": () => actions.choose(null),
  "zoom-in": () => editor.zoomBy(1.5),
  "zoom-out": () => editor.zoomBy(1 / 1.5),
  "zoom-fit": () => editor.zoomBy(0),
};
for (const [id, run] of Object.entries(CLICKS)) $(id).onclick = run;
for (const button of document.querySelectorAll("[data-pick]"))
  button.onclick = () => $(button.dataset.pick).click();
for (const button of document.querySelectorAll("[data-download]")) {
  button.onclick = () => ($("downloads").hidePopover(), actions.download(button.dataset.download));
}
$("threshold").oninput = ({ target }) => actions.setThreshold(target.valueAsNumber);

const KEYS = {
  arrowleft: () => actions.stepPhoto(-1),
  arrowright: () => actions.stepPhoto(1),
  arrowup: () => actions.stepMark(-1),
  arrowdown: () => actions.stepMark(1),
  a: (event) => (event.shiftKey ? actions.acceptAll() : actions.judge(false, true)),
  x: () => actions.judge(true, true),
  n: () => state.selected && $("name").select(),
  delete: actions.deleteMark,
  backspace: actions.deleteMark,
  t: CLICKS.teach,
  "[": () => actions.setThreshold(state.threshold - 0.05),
  "]": () => actions.setThreshold(state.threshold + 0.05),
  "+": CLICKS["zoom-in"],
  "=": CLICKS["zoom-in"],
  "-": CLICKS["zoom-out"],
  0: CLICKS["zoom-fit"],
  h: () => $("marks").classList.toggle("bare"),
  "?": () => $("keys").togglePopover(),
};
for (let number = 1; number <= 9; number++) KEYS[number] = () => actions.chooseNumber(number);

function keyPressed(event) {
  const key = event.key?.toLowerCase(); // Choosing from a list of suggestions sends none.
  const command = (event.ctrlKey || event.metaKey) && !event.altKey;
  // Annotorious has an undo of its own, which knows of one box only.
  if (command && (key === "z" || key === "y")) event.stopPropagation();
  if (key === "escape") return update({ selected: null });
  if (!state.work || (event.target === $("name") && !$("tools").hidden)) return;
  if (event.target === $("threshold") && key.startsWith("arrow")) return;
  if (event.altKey && /^(arrow|[a-z]$)/.test(key)) return;
  const history = { z: event.shiftKey ? actions.redo : actions.undo, y: actions.redo };
  const run = command ? history[key] : currentPhoto() && KEYS[key];
  if (!run) return;
  event.preventDefault();
  run(event);
}
window.addEventListener("keydown", keyPressed, true);

for (const input of [$("files"), $("folder")]) {
  input.onchange = () => {
    actions.upload([...input.files], input.webkitdirectory);
    input.value = "";
  };
}

async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    for (const child of batch) if (!child.name.startsWith(".")) files.push(...(await filesIn(child)));
  }
}

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = (event) => event.relatedTarget || document.body.classList.remove("dropping");
document.ondrop = async (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  const files = [...event.dataTransfer.files];
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (entries.some((entry) => entry.isDirectory))
    actions.upload((await Promise.all(entries.map(filesIn))).flat(), true);
  else if (files.length) actions.upload(files);
};

sync();
