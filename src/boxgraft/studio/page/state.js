// What the page knows. A mark is a box of any kind: example, wrong, found, or a draft that is not saved yet.

export const state = {
  work: null, // the server's last word
  found: {}, // what the model found, by photo
  progress: null,
  unsent: [], // edits that the server has not confirmed
  anyPort: true, // whether a page on another port would find them all
  offline: false,
  asked: false, // whether this page waits for a lesson
  uploads: null,
  threshold: Number(localStorage.getItem("boxgraft:threshold") ?? 0.5),

  photoId: location.hash.slice(1),
  view: { show: "all", name: "", sort: "added" }, // of the list of photos
  listed: [], // the ids in that list
  reasons: {}, // why a photo was suggested
  choosing: false, // whether this page waits for a suggestion
  reviewing: null, // the class whose crops are shown in place of the photo

  drawing: null, // the name that a new box gets
  drafts: {}, // by photo
  selected: null, // a mark
  byKeys: false, // whether the arrow keys selected it
  typed: null, // its name, from when the user begins to change it
  gesture: null, // a drag that is under way
  seeking: null, // the point for which a box was asked
};

const listeners = [];
export const onUpdate = (listener) => listeners.push(listener);

export function update(changes = {}) {
  Object.assign(state, changes);
  if (state.work) listeners.forEach((listener) => listener());
}

function lookUp(field, key) {
  const maps = new WeakMap();
  return (value) => {
    const list = state.work?.[field] ?? [];
    if (!maps.has(list)) maps.set(list, new Map(list.map((each) => [each[key], each])));
    return maps.get(list).get(value);
  };
}

export const photoOf = lookUp("photos", "id");
export const classOf = lookUp("classes", "name");
export const currentPhoto = () => photoOf(state.photoId) ?? state.work?.photos[0];

export const inModel = (name) => ["base", "taught"].includes(classOf(name)?.kind);

/** The classes that the user has taught or begun to, in the order of their number keys. */
export const ownClasses = () =>
  state.work.classes.filter(({ kind, examples }) => (kind === "base" ? examples : kind !== "forgotten"));

/** Those, and then the rest of the base's. */
export const liveClasses = () => [
  ...ownClasses(),
  ...state.work.classes.filter(({ kind, examples }) => kind === "base" && !examples),
];

export const tidy = (name) => name.normalize("NFC").trim().replace(/\s+/g, " ");

/** The class that the server would take this spelling for. */
export function classCalled(name) {
  const key = (text) =>
    tidy(text)
      .normalize("NFKC")
      .toLowerCase()
      .replace(/(?<=[\p{L}\p{N}])[-_ ]+(?=[\p{L}\p{N}])/gu, " ");
  return state.work.classes.find((each) => key(each.name) === key(name));
}
