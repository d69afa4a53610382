// Photos that are chosen or dropped. Every file that does not become a new photo is named.

import { $, count, toast, token } from "./dom.js";
import { request, sync } from "./server.js";
import { state, update } from "./state.js";

const PHOTO_NAME = /\.(jpe?g|jpe|jfif|mpo|png|bmp|gif|webp|tiff?|hei[cf]|avif|jp2|p[bgpn]m)$/i;
const MOST_BYTES = 64 * 2 ** 20;

let uploading = Promise.resolve();

/** From a folder, only what is named as a photo is tried. */
function upload(files, fromFolder, failures = []) {
  const visible = files.filter(({ name }) => !(fromFolder && name.startsWith(".")));
  const photos = visible.filter(({ name }) => !fromFolder || PHOTO_NAME.test(name));
  const others = visible.filter(({ name }) => fromFolder && !PHOTO_NAME.test(name)).map(({ name }) => name);
  photos.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  if (!photos.length && !failures.length)
    return toast("There are no photos in that folder.", { error: true, list: others });
  uploading = uploading.then(async () => {
    await sync();
    const [group, copies, here] = [token(), [], new Set(state.work.photos.map(({ id }) => id))];
    for (const [done, file] of photos.entries()) {
      update({ uploads: { doing: "Adding photos", done, total: photos.length } });
      try {
        const { id, name } = await send(file, group);
        if (here.has(id)) copies.push(name === file.name ? name : `${file.name}, as ${name}`);
        here.add(id);
      } catch ({ message }) {
        failures.push(message.startsWith(`${file.name}:`) ? message : `${file.name}: ${message}`);
      }
      if (done === 0) sync();
    }
    await sync();
    update({ uploads: null });
    const tell = (list, words, error) =>
      list.length && toast(words, { list, error, seconds: 15, topic: group + words });
    tell(
      others,
      `Left out ${count(others.length, "file that is not a photo", "files that are not photos")}:`,
    );
    tell(copies, `${count(copies.length, "photo was", "photos were")} here already:`);
    tell(failures, `Could not add ${count(failures.length, "file")}:`, true);
  });
}

async function send(file, group) {
  // The server would refuse it too, but a browser reports a refusal in mid-upload as a lost connection.
  if (file.size > MOST_BYTES) throw new Error("over the limit of 64 MiB");
  const body = new FormData();
  body.append("image", file);
  return (await request(`photos?group=${group}`, { method: "POST", body })).json();
}

async function filesIn(entry, failures) {
  const files = [];
  try {
    if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
    const reader = entry.createReader();
    for (;;) {
      const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      if (!batch.length) break;
      for (const child of batch)
        if (!child.name.startsWith(".")) files.push(...(await filesIn(child, failures)));
    }
  } catch (error) {
    failures.push(`${entry.name}: ${error.message}`);
  }
  return files;
}

for (const button of document.querySelectorAll("[data-pick]"))
  button.onclick = () => $(button.dataset.pick).click();

for (const input of [$("files"), $("folder")]) {
  input.onchange = () => {
    upload([...input.files], input.webkitdirectory);
    input.value = "";
  };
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
  const [files, failures] = [[...event.dataTransfer.files], []];
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (entries.some((entry) => entry.isDirectory))
    upload((await Promise.all(entries.map((entry) => filesIn(entry, failures)))).flat(), true, failures);
  else if (files.length) upload(files, false);
};
