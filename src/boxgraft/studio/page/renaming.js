// The dialog that renames a class, or merges it into another.

import { attempt } from "./attempt.js";
import { $, count, offer, say, toast } from "./dom.js";
import { post } from "./server.js";
import { classCalled, classOf, liveClasses, state, tidy } from "./state.js";

const [dialog, from, to] = ["renaming", "rename-from", "rename-to"].map($);

export function offerRename(name, suggestion = name) {
  const choices = liveClasses().map(({ name }) => [name, name]);
  offer(from, choices, name);
  to.value = suggestion;
  explain();
  dialog.showModal();
  to.focus();
  to.select();
}

function joined() {
  const other = classCalled(to.value)?.name;
  return other === from.value ? undefined : other;
}

function explain() {
  const [other, boxes] = [joined(), count(classOf(from.value)?.examples ?? 0, "example")];
  say($("rename"), other ? "Merge" : "Rename");
  say(
    $("rename-note"),
    other
      ? `“${from.value}” and its ${boxes} become part of “${other}”. Teach again to learn them as one class.`
      : "The class keeps its boxes and all that it has learned. Give another class's name to merge the two.",
  );
}

from.onchange = () => ((to.value = from.value), explain());
to.oninput = explain;
$("rename-cancel").onclick = () => dialog.close();
dialog.querySelector("form").onsubmit = () => {
  const [name, other] = [from.value, joined()];
  const next = other ?? tidy(to.value);
  if (next === name) return;
  attempt("rename the class", async () => {
    await post("rename", { name, to: next });
    const follow = (old) => (old === name ? next : old);
    for (const draft of Object.values(state.drafts).flat()) draft.name = follow(draft.name);
    Object.assign(state, { drawing: follow(state.drawing), reviewing: follow(state.reviewing) });
    state.view.name = follow(state.view.name);
    toast(other ? `Merged ${name} into ${next}.` : `Renamed ${name} to ${next}.`);
  });
};
