// Takes files from a picker or a drop, and says plainly why one cannot be sent.

import { ApiError, session } from "./api.js";
import { button, h, toast } from "./dom.js";

const LITTER = /^(\.|~\$|Thumbs\.db$|desktop\.ini$)/; // what file managers leave in a folder
const paths = new WeakMap();

/** With its folders, if one was dropped. */
export const pathOf = (file) => (paths.get(file) ?? file.name).normalize("NFC");

export function filePicker(text, take, attributes) {
  function chosen() {
    if (input.files.length) take([...input.files]);
    input.value = "";
  }
  const input = h("input", { type: "file", multiple: true, hidden: true, "aria-label": text, onchange: chosen, ...attributes });
  return [button("", text, () => input.click()), input];
}

export function takesDrops(element, take) {
  async function dropped(items) {
    // The browser forgets the items once the event is over.
    const given = [...items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    try {
      const files = (await Promise.all(given.map(([entry, file]) => (entry?.isDirectory ? filesIn(entry) : file)))).flat();
      if (files.length) take(files);
      else toast("That folder has no files.");
    } catch {
      toast("That folder cannot be read, so nothing was sent. Choose its files instead.");
    }
  }
  function handle(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") dropped(event.dataTransfer.items);
  }
  for (const type of ["dragover", "dragleave", "drop"]) element.addEventListener(type, handle);
  return element;
}

async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    paths.set(file, entry.fullPath.slice(1));
    return [file];
  }
  const [reader, entries] = [entry.createReader(), []];
  let some;
  do {
    some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject)); // a hundred at a time
    entries.push(...some.filter((each) => !LITTER.test(each.name)));
  } while (some.length);
  entries.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return (await Promise.all(entries.map(filesIn))).flat();
}

/** A request whose file cannot be read fails just as one to a dead server does. */
export async function checkFile(file) {
  const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${Math.ceil(bytes / 1e5) / 10} MB`);
  if (file.size > session.max_body_bytes) {
    throw new ApiError(413, `${file.name} has ${size(file.size)}, and this page takes ${size(session.max_body_bytes)}. Put it into the inbox directly.`);
  }
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new ApiError(422, `${file.name} cannot be read. If it was moved or changed, choose it again.`);
  });
  if (!file.size) throw new ApiError(422, `${file.name} is empty.`);
}
