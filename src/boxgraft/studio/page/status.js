// The words and buttons that say where things stand, and what to do next.

import { $, count, say } from "./dom.js";
import { findingOf, same, summary } from "./marks.js";
import { classOf, currentPhoto, state } from "./state.js";

export function render() {
  const { work, uploads, threshold, unsent, offline } = state;
  const photo = currentPhoto();
  document.body.classList.remove("loading");
  document.body.classList.toggle("empty", !photo);
  say($("saved"), unsent.length ? `${count(unsent.length, "change")} to save` : `Saved in ${work.folder}`);
  say($("arriving"), uploads ? "Adding photos…" : "");
  $("offline").hidden = !offline;
  const where = state.anyPort ? "" : " on the same port";
  say(
    $("offline"),
    `Not saving: ${offline}. Boxes that you draw wait in this browser until it is back${where}.`,
  );
  for (const [id, verb] of Object.entries({ undo: "Undo", redo: "Redo" })) {
    $(id).disabled = !work[id];
    $(id).title = work[id] ? `${verb} ${work[id]}` : `Nothing to ${id}`;
  }
  $("behind").hidden = !work.untaught;
  $("unfinished").hidden = !state.progress?.improving;
  if (!photo) return;

  renderTeaching();
  const found = work.photos.map((each) => summary(each).found.length);
  const total = found.reduce((a, b) => a + b);
  $("threshold").value = threshold;
  say($("threshold-value"), threshold.toFixed(2));
  say(
    $("found-count"),
    `${count(total, "detection")} in ${found.filter(Boolean).length.toLocaleString("en")} of ${count(found.length, "photo")}`,
  );
  $("next").ariaBusy = !!state.choosing;

  const open = summary(photo).open.length;
  say($("photo-name"), photo.name);
  say($("accept-all").lastElementChild, `Accept ${open > 1 ? "all " : ""}${open}`);
  $("accept-all").hidden = !open;
  say($("hint"), state.selected ? hintForBox(photo, state.selected) : hintForPhoto(photo, open));
}

function renderTeaching() {
  const { untaught, classes } = state.work;
  const { teaching, improving } = state.progress ?? {};
  const waiting = state.asked || (teaching && !improving);
  const progress = state.uploads ?? (state.asked && !teaching ? { doing: "Teaching" } : state.progress);
  $("teach").disabled = !!waiting || !(untaught || state.unsent.length);
  say($("teach"), waiting ? "Teaching…" : "Teach");
  $("stop").hidden = !teaching;
  $("stop").title = improving ? "Keep the best model so far" : "Give up this lesson";
  $("progress").classList.toggle("idle", !progress);
  if (!progress || progress.total) $("progress").value = progress ? progress.done / progress.total : 0;
  else $("progress").removeAttribute("value");

  let words = "Draw a box to begin.";
  if (progress) {
    const step = progress.total
      ? `${progress.doing}: ${progress.done} of ${progress.total}`
      : `${progress.doing}…`;
    words = progress.improving ? `The quick model is in use while it is improved. ${step}` : step;
  } else if (untaught) words = `${count(untaught, "change")} to learn.`;
  else if (classes.some(({ examples, wrong }) => examples || wrong))
    words = `The model has learned every box. ${state.work.outcome}`;
  say($("doing"), words);
}

function hintForBox(photo, mark) {
  if (state.typed !== null) return "Enter saves the name, and Esc leaves it as it was.";
  if (mark.proposals)
    return `${mark.name ? "Press Enter to save this box" : "Type its name, and press Enter"}. Drag its edges to adjust it, or click it for another.`;
  if (mark.kind === "draft")
    return mark.name ? "Press Enter to save it, or type another name." : "Type a name, and press Enter.";
  if (mark.kind === "found")
    return state.byKeys
      ? "A accepts it, X marks it wrong, and N renames it."
      : "Accept it (Enter), mark it wrong (Delete), or type its right name.";
  if (mark.kind === "example")
    return `Drag the box or its edges to adjust it, or ${state.byKeys ? "press N to rename it" : "type another name"}.`;
  if (!state.work.skipped[photo.id]?.some((box) => same(box, mark)))
    return "Teach, and the model learns to avoid this mistake.";
  return classOf(mark.name)?.examples || classOf(mark.name)?.in_base
    ? `Lessons skip this box: it overlaps an example of “${mark.name}”, which learning it would hide.`
    : `Lessons skip this box, since “${mark.name}” has no example.`;
}

function hintForPhoto(photo, open) {
  const { drawing, work, progress, seeking, drafts, reasons } = state;
  const problem = findingOf(photo)?.problem;
  if (problem) return `Can't detect in this photo: ${problem}`;
  if (seeking) return "Looking for the object there…";
  if (drafts[photo.id]?.length) return "A box here is not saved yet. Click it, and give it a name.";
  const draw = drawing
    ? `Drag to box another “${drawing}”, or click on one.`
    : "Drag a box around something that you want to find, or click on it.";
  if (reasons[photo.id] && !summary(photo).drawn.length) return `Worth checking: ${reasons[photo.id]}.`;
  if (work.untaught) return `${draw} Then press Teach.`;
  if (!work.classes.some(({ kind }) => kind === "taught")) return draw;
  if (open)
    return `Click a detection to accept it or mark it wrong. ${drawing ? draw : "Drag to box what was missed."}`;
  return progress || summary(photo).found.length
    ? draw
    : "Nothing found here. Box what was missed, or lower the threshold.";
}
