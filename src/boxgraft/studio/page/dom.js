// Building elements. Text goes in only as text nodes, so no name can become markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

/** Rebuild a node's children only when `data` has changed, so that a click or the focus is not lost. */
export function fill(node, data, build) {
  const signature = JSON.stringify(data);
  if (node.signature === signature) return;
  node.signature = signature;
  node.replaceChildren(...build());
}

/** The same for text, which a screen reader would otherwise read out again. */
export const say = (node, text) => fill(node, text, () => [text]);

export const count = (number, one, many = `${one}s`) => `${number} ${number === 1 ? one : many}`;

/** A passing message. An error stays until it is closed. */
export function toast(text, { error = false, action, seconds = 7 } = {}) {
  const close = () => node.remove();
  const node = element(
    "div",
    { className: error ? "toast error" : "toast" },
    element("span", {}, text),
    action && element("button", { onclick: () => (close(), action.run()) }, action.label),
    element("button", { onclick: close, ariaLabel: "Close" }, "×"),
  );
  $("toasts").append(node);
  while ($("toasts").children.length > 3) $("toasts").firstChild.remove();
  if (!error && seconds) setTimeout(close, 1000 * seconds);
  return close;
}
