// Uploads files into the inbox, one at a time, and shows each one's result. It goes on while other screens are open.

import { get, send, signature } from "./api.js";
import { badge, button, failure, fill, h, note } from "./dom.js";
import { checkFile, pathOf } from "./files.js";
import { chips, count, link, number, stateOf } from "./format.js";

const UNSENT = "unsent uploads";
const LONG_WAIT_SECONDS = 20;
const [summary, list] = [h("div.row.apart", { role: "status" }), h("ul.uploads", { tabindex: 0, "aria-label": "Uploads" })];
const uploads = []; // each has a `stage`: queued, failed, awaited or over
const inStage = (...stages) => uploads.filter((each) => stages.includes(each.stage));
let sending = Promise.resolve();
let isWatching = false;

const lost = JSON.parse(sessionStorage.getItem(UNSENT) ?? "[]");
const lostNote = h("div", lost.length > 0 && note("warn", h("p", `The page was left before ${count(lost.length, "file")} could be uploaded. Choose again:`), h("ul.listed", { tabindex: 0, "aria-label": "Not uploaded" }, lost.map((name) => h("li", name)))));
sessionStorage.removeItem(UNSENT);
addEventListener("beforeunload", (event) => inStage("queued", "failed").length > 0 && event.preventDefault());
addEventListener("pagehide", () => sessionStorage.setItem(UNSENT, JSON.stringify(inStage("queued", "failed").map((each) => each.path))));

export const uploadsView = h("div.stack", lostNote, summary, list);

export function uploadAll(files) {
  const added = files.map((file) => ({ file, path: pathOf(file), element: h("div.row") }));
  uploads.push(...added);
  list.prepend(...added.map((upload) => h("li", h("strong", { dir: "auto" }, upload.path), upload.element)));
  list.scrollTop = 0;
  fill(lostNote);
  added.forEach(enqueue);
}

function show(upload, stage, ...content) {
  upload.stage = stage;
  fill(upload.element, content);
  const [queued, failed, awaited] = ["queued", "failed", "awaited"].map((each) => inStage(each));
  const stored = uploads.filter((each) => each.submitted).length;
  const counts = [`${number(stored)} of ${count(uploads.length, "file")} uploaded`, queued.length && `${number(queued.length)} to go`, awaited.length && `${number(awaited.length)} without a result yet`];
  fill(summary, h("span", counts.filter(Boolean).join(" · ")), failed.length > 1 && button("", `Send ${failed.length} failed files again`, () => failed.forEach(enqueue)));
}

function enqueue(upload) {
  show(upload, "queued", badge("Waiting"));
  sending = sending.then(() => put(upload).catch((error) => refused(upload, error)));
}

async function put(upload) {
  show(upload, "queued", badge("Uploading"));
  await checkFile(upload.file);
  const headers = upload.replaces ? {} : { "if-none-match": "*" };
  const path = upload.path.split("/").map(encodeURIComponent).join("/");
  const submitted = await (await send("PUT", `inbox/${path}`, { query: { by: signature() }, body: upload.file, headers })).json();
  for (const other of uploads.filter((each) => each.submitted?.document === submitted.document)) show(other, "over", badge("Replaced by a later upload"));
  Object.assign(upload, { submitted, since: Date.now() });
  show(upload, "awaited", badge("Waiting for its result"));
  watch();
}

function refused(upload, error) {
  const replace = () => enqueue(Object.assign(upload, { replaces: true }));
  if (error.status === 412) show(upload, "over", badge("Already in the inbox", "warn"), button("", "Replace it", replace));
  else if ([409, 413, 422].includes(error.status)) show(upload, "over", failure(error)); // sending it again would not help
  else show(upload, "failed", failure(error, () => enqueue(upload)));
}

/** One request at a time, however many files wait. */
async function watch() {
  if (isWatching) return;
  isWatching = true;
  while (inStage("awaited").length) {
    const waited = Date.now() - Math.max(...inStage("awaited").map((each) => each.since));
    await new Promise((resolve) => setTimeout(resolve, Math.min(10_000, 400 + waited / 10)));
    for (const upload of inStage("awaited")) await lookFor(upload);
  }
  isWatching = false;
}

async function lookFor(upload) {
  const { document, sha256, sequence } = upload.submitted;
  const record = await get("history", { document }).catch((error) => ({ results: [], error }));
  if (upload.stage !== "awaited") return;
  // A file that could not be read has a result without a hash, which may be that of the file before.
  const isOwn = (result) => (result.document.sha256 ? result.document.sha256 === sha256 : result.sequence > sequence);
  const own = record.results.filter((result) => result.type !== "withdrawn" && isOwn(result));
  const arrived = (result) =>
    result.error ? [stateOf(result), result.error.message] : [chips(result.labels), h("a", { href: link("review", { document, of: result.model.name }) }, "Review")];
  if (own.length) show(upload, "over", own.map(arrived));
  else if (record.error && record.error.status !== 404) show(upload, "awaited", badge("Uploaded"), `Its result cannot be looked up. ${record.error.message}`);
  else if (Date.now() - upload.since > 1000 * LONG_WAIT_SECONDS) show(upload, "awaited", badge("Still waiting"), "System shows whether the workers run.");
}
