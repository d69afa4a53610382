// Building elements. Text goes in only as text nodes, so no name can become markup.

export const $ = (id) => document.getElementById(id);

export function styled(node, style) {
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  return node;
}

export function element(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const node = styled(Object.assign(document.createElement(tag), rest), style);
  node.append(...children.filter(Boolean));
  return node;
}

export const icon = (name) => $("icons").content.querySelector(`[data-icon=${name}]`).cloneNode(true);

/** Rebuild a node's children only when `data` has changed, so that a click or the focus is not lost. */
export function fill(node, data, build) {
  const signature = JSON.stringify(data);
  if (node.signature === signature) return;
  node.signature = signature;
  node.replaceChildren(...build());
}

/** The same for text, which a screen reader would otherwise read out again. */
export const say = (node, text) => fill(node, text, () => [text]);

/** The same for a list to choose from, given pairs of a value and its words. */
export function offer(select, choices, value) {
  fill(select, choices, () => choices.map(([value, words]) => element("option", { value }, words)));
  if (select.value !== value) select.value = value;
}

export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

/** A photo, or a part of it. If it fails to load, it keeps trying for as long as it is on the page. */
export function picture(photo, side, part = [], properties = {}) {
  const src = `photos/${photo.id}?side=${side}${part.map((value) => `&part=${value}`).join("")}`;
  const node = element("img", { alt: "", draggable: false, ...properties, src });
  let tries = 0;
  node.addEventListener("load", () => node.classList.remove("failed"));
  node.addEventListener("error", () => {
    node.classList.add("failed");
    setTimeout(() => node.isConnected && (node.src = `${src}&try=${tries}`), 1000 * Math.min(++tries, 5));
  });
  return node;
}

/** Take down what was last said on a topic. */
export const retract = (topic) => [...$("toasts").children].find((node) => node.topic === topic)?.remove();

/** A passing message, which replaces the last on its topic. An error stays until then, or until it is closed. */
export function toast(
  text,
  { topic = text, error = false, action, list = [], seconds = action ? 20 : 7 } = {},
) {
  const close = () => node.remove();
  const node = element(
    "div",
    { className: error ? "toast error" : "toast", topic },
    element(
      "span",
      {},
      text,
      list.length && element("ul", {}, ...list.map((line) => element("li", {}, line))),
    ),
    action && element("button", { onclick: () => (close(), action.run()) }, action.label),
    element("button", { onclick: close, ariaLabel: "Close" }, "×"),
  );
  retract(topic);
  $("toasts").append(node);
  const older = [...$("toasts").children].slice(0, -1);
  if (older.length >= 3) (older.find((other) => !other.matches(".error")) ?? older[0]).remove();
  if (!error && seconds) setTimeout(close, 1000 * seconds);
}

/** Random, and fit for a name. */
export const token = () =>
  [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("");
