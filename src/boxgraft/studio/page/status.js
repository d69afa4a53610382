// The words and buttons that say where things stand, and what to do next.

import { $, count, say } from "./dom.js";
import { currentPhoto, detections, marks, state } from "./state.js";

export function render() {
  const { work, uploads, threshold } = state;
  const photo = currentPhoto();
  document.body.classList.remove("loading");
  document.body.classList.toggle("empty", !photo);
  say(
    $("saved"),
    state.unsent.length ? `${count(state.unsent.length, "change")} to save` : `Saved in ${work.folder}`,
  );
  say($("arriving"), uploads ? "Adding photos…" : "");
  for (const [id, verb] of [
    ["undo", "Undo"],
    ["redo", "Redo"],
  ]) {
    $(id).disabled = !work[id];
    $(id).title = work[id] ? `${verb} ${work[id]}` : `Nothing to ${id}`;
  }
  $("behind").hidden = !work.untaught;
  if (!photo) return;

  renderTeaching();
  const found = work.photos.map((each) => detections(each).length);
  $("threshold").value = threshold;
  say($("threshold-value"), threshold.toFixed(2));
  say(
    $("found-count"),
    `${count(
      found.reduce((a, b) => a + b),
      "detection",
    )} in ${found.filter(Boolean).length} of ${count(found.length, "photo")}`,
  );

  const open = marks(photo).filter(({ kind }) => kind === "found").length;
  say($("photo-name"), photo.name);
  say($("accept-all").lastElementChild, `Accept ${open > 1 ? "all " : ""}${open}`);
  $("accept-all").hidden = !open;
  say($("hint"), hint(photo, open));
}

function renderTeaching() {
  const { untaught, classes } = state.work;
  const teaching = state.asked || state.progress?.teaching;
  const progress =
    state.uploads ?? (state.asked && !state.progress?.teaching ? { doing: "Teaching" } : state.progress);
  $("teach").disabled = !!teaching || !(untaught || state.unsent.length);
  say($("teach"), teaching ? "Teaching…" : "Teach");
  $("progress").classList.toggle("idle", !progress);
  if (!progress || progress.total) $("progress").value = progress ? progress.done / progress.total : 0;
  else $("progress").removeAttribute("value");

  if (progress)
    say(
      $("doing"),
      progress.total ? `${progress.doing}: ${progress.done} of ${progress.total}` : `${progress.doing}…`,
    );
  else if (untaught) say($("doing"), `${count(untaught, "change")} to learn.`);
  else if (classes.some(({ examples, wrong }) => examples || wrong))
    say($("doing"), "The model has learned every box.");
  else say($("doing"), "Draw a box to begin.");
}

function hint(photo, open) {
  const { selected, drawing, work, progress } = state;
  if (state.found[photo.id]?.problem) return `Can't detect in this photo: ${state.found[photo.id].problem}`;
  if (selected?.kind === "draft") return "Type a name, and press Enter.";
  if (selected?.kind === "found") return "Accept it, mark it wrong, or type its right name.";
  if (selected?.kind === "example") return "Drag the box or its edges to adjust it.";
  if (selected) return "Teach, and the model learns to avoid this mistake.";
  const draw = drawing
    ? `Drag to box another “${drawing}”.`
    : "Drag a box around something that you want to find.";
  if (work.untaught) return `${draw} Then press Teach.`;
  if (!work.classes.some(({ kind }) => kind === "taught")) return draw;
  if (open)
    return `Click a detection to accept it or mark it wrong. ${drawing ? draw : "Drag to box what was missed."}`;
  return progress || detections(photo).length
    ? draw
    : "Nothing found here. Box what was missed, or lower the threshold.";
}
