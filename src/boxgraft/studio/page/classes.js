// The class lists: the user's own, the base's, and those forgotten.

import { forget, restore } from "./actions.js";
import { choose } from "./boxes.js";
import { review } from "./crops.js";
import { $, count, element, fill, icon, say } from "./dom.js";
import { offerRename } from "./renaming.js";
import { inModel, ownClasses, state } from "./state.js";

const KINDS = { taught: "taught", untaught: "not taught yet", base: "base" };

const kindOf = ({ kind, in_base }) => (kind === "taught" && in_base ? "base + taught" : KINDS[kind]);

const swatch = ({ colour }) => element("i", { className: "swatch", style: { background: colour } });
const label = ({ name }) => element("bdi", { className: "name", title: name }, name);

function button(verb, { name }, run, sign) {
  const title = `${verb} ${name}`;
  return element("button", { className: "quiet", title, ariaLabel: title, onclick: () => run(name) }, sign);
}

function chooser(each, ...children) {
  const properties = {
    className: "choice",
    ariaPressed: String(each.name === state.drawing),
    onclick: () => choose(each.name),
    onmousedown: (event) => event.preventDefault(), // or a half-typed name would be saved first
  };
  return element("button", properties, swatch(each), label(each), ...children);
}

function row(each, place) {
  const facts = [
    each.examples ? count(each.examples, "example") : "from the base model",
    each.wrong && `${each.wrong} wrong`,
    each.held_out !== null && `finds ${Math.round(100 * each.held_out)}% held out`,
    each.f1 !== null && `F1 ${Math.round(each.f1)}`,
  ];
  const kind = element("span", { className: `kind ${each.kind}` }, kindOf(each));
  return element(
    "li",
    {},
    chooser(
      each,
      place < 9 && element("kbd", {}, String(place + 1)),
      element("span", { className: "facts faint" }, kind, facts.filter(Boolean).join(" · ")),
      each.advice && element("span", { className: "facts advice" }, each.advice),
    ),
    element(
      "span",
      { className: "verbs" },
      inModel(each.name) && button("Review the detections of", each, review, icon("grid")),
      button("Rename or merge", each, offerRename, icon("pen")),
      button("Forget", each, forget, "×"),
    ),
  );
}

export function render() {
  const { classes, base } = state.work;
  const own = ownClasses();
  const plain = classes.filter((each) => each.kind === "base" && !own.includes(each));
  const forgotten = classes.filter(({ kind }) => kind === "forgotten");
  fill($("own"), [own, state.drawing], () => own.map(row));
  fill($("base"), [plain, state.drawing], () =>
    plain.map((each) => element("li", {}, chooser(each), button("Forget", each, forget, "×"))),
  );
  fill($("forgotten"), forgotten, () =>
    forgotten.map((each) => element("li", {}, label(each), button("Restore", each, restore, "Restore"))),
  );
  const names = [...own, ...plain].map(({ name }) => name);
  fill($("names"), names, () => names.map((value) => element("option", { value })));
  say($("base-count"), String(plain.length));
  say($("base-name"), `Known already, from ${base}.`);
  $("rename-base").hidden = !plain.length;
  $("no-classes").hidden = own.length > 0;
  $("new-class").hidden = !state.drawing;
  $("forgotten-section").hidden = !forgotten.length;
}
