// What the page knows, and what follows from it. A mark is a box of any kind: example, wrong, found or draft.

const SAME_THING = 0.5;

export const state = {
  work: null, // the server's last word
  found: {}, // detections, by photo
  progress: null,
  unsent: [], // edits that the server has not confirmed
  offline: false,
  asked: false, // whether this page waits for a lesson
  uploads: null,
  photoId: location.hash.slice(1),
  selected: null, // a mark
  drawing: null, // the name that a new box gets
  threshold: Number(localStorage.getItem("boxgraft:threshold") ?? 0.5),
};

const listeners = [];
export const onUpdate = (listener) => listeners.push(listener);

export function update(changes = {}) {
  Object.assign(state, changes);
  if (state.work) listeners.forEach((listener) => listener());
}

export const currentPhoto = () =>
  state.work?.photos.find(({ id }) => id === state.photoId) ?? state.work?.photos[0];

const classMaps = new WeakMap();
export function classOf(name) {
  const { classes } = state.work;
  if (!classMaps.has(classes)) classMaps.set(classes, new Map(classes.map((each) => [each.name, each])));
  return classMaps.get(classes).get(name);
}

/** The classes that the user has taught or begun to, in the order of their number keys. */
export const ownClasses = () =>
  state.work.classes.filter(({ kind, examples }) => (kind === "base" ? examples : kind !== "forgotten"));

export const same = (a, b) =>
  a.name === b?.name && !a.wrong === !b.wrong && String(a.xyxy) === String(b.xyxy);

export const area = ([x0, y0, x1, y1]) => Math.max(x1 - x0, 0) * Math.max(y1 - y0, 0);

function iou(a, b) {
  const shared = area(a.map((value, side) => (side < 2 ? Math.max : Math.min)(value, b[side])));
  return shared / (area(a) + area(b) - shared);
}

/** The detections that pass the threshold, of classes that the model still has. */
export const detections = (photo) =>
  (state.found[photo.id]?.detections ?? []).filter(
    ({ name, score }) => score >= state.threshold && ["base", "taught"].includes(classOf(name)?.kind),
  );

/** A detection that a box of its name already answers for is shown as that box's score. */
export function marks(photo) {
  let boxes = photo.boxes.filter(({ name }) => classOf(name)?.kind !== "forgotten");
  for (const { add, remove } of state.unsent.filter((edit) => edit.photo === photo.id)) {
    boxes = [...boxes.filter((box) => ![...remove, ...add].some((other) => same(box, other))), ...add];
  }
  const drawn = boxes.map((box) => ({ ...box, kind: box.wrong ? "wrong" : "example" }));
  const open = detections(photo).filter((found) => {
    const twin = drawn.find((box) => box.name === found.name && iou(box.xyxy, found.xyxy) > SAME_THING);
    if (twin) twin.score ??= found.score;
    return !twin;
  });
  return [...open.map((found) => ({ ...found, kind: "found" })), ...drawn];
}
