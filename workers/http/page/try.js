// Classifies a text or a file without storing it, and uploads files into the inbox.

import { ApiError, get, mayEdit, send, session } from "./api.js";
import { badge, button, choice, empty, failure, field, fill, h, load, note } from "./dom.js";
import { chips, factsOf, link, number, stateOf, titleOf } from "./format.js";
import { labelList, redraw, showEvidence, warningsOf } from "./labels.js";
import { textView } from "./text.js";

const EXAMPLE = `Regulation on the rights of air passengers
Article 1
An air carrier shall compensate passengers whose flight is cancelled or delayed by more than three hours.
Article 2
Airports shall assist passengers with reduced mobility, free of charge.`;
const uploads = h("ul.uploads", { "aria-live": "polite" }); // kept while other screens are open

export function tryOut() {
  const text = h("textarea", { rows: 7, dir: "auto", onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && classifyText() });
  const model = choice("model", [["", "As routed"]]);
  const answer = h("div.stack");
  get("models").then(({ models }) => model.append(...models.map(({ name }) => h("option", { value: name }, name))), () => {});

  function classify(content) {
    const query = { include_text: true, articles: true, model: model.value };
    return load(fill(answer), "Classifying", async () => {
      const { results, texts } = await (await send("POST", "classify", { query, ...content() })).json();
      return results.map((result) => shown(result, texts.find((each) => each.document === result.document.id)));
    }).then(() => answer.scrollIntoView({ block: "nearest" }));
  }

  function classifyText() {
    if (text.value.trim()) return classify(() => ({ json: { text: text.value } }));
    fill(answer, note("warn", "Paste a text first, or choose a file."));
    text.focus();
  }

  function classifyFiles(files) {
    const body = new FormData();
    for (const file of files) body.append("file", file);
    classify(() => (files.forEach(checkSize), { body }));
  }

  function useExample() {
    text.value = EXAMPLE;
    classifyText();
  }

  const trying = h("section.card.stack", h("h2", "Try a text or a file"), h("p.quiet", "Nothing is stored. You can drop a file anywhere on this box."), field("Text", text),
    h("div.row.ends", button(".primary", "Classify", classifyText), filePicker("Classify a file…", classifyFiles), field("Model", model)));
  const uploading = h("section.card.stack", h("h2", "Upload into the inbox"), h("p.quiet", "These are stored, and subscribers get their results."),
    mayEdit() ? [h("div.drop", h("p", "Drop files here, or"), filePicker("Upload files…", uploadAll)), uploads] : note("warn", "Uploading needs the role editor."));
  fill(answer, empty("Labels and their evidence will show here.", "No text at hand? ", button(".link", "Use an example", useExample)));
  return h("div.page", h("h1", "Try"), h("div.pair", takesDrops(trying, classifyFiles), mayEdit() ? takesDrops(uploading, uploadAll) : uploading), answer);
}

function shown(result, extracted) {
  const view = extracted && textView(extracted, result.document);
  const list = h("div");
  function choose(label, passage) {
    showEvidence(view, result, label, passage);
    redraw(list, labelList(result.labels.map((each) => ({ label: each })), label, choose));
  }
  if (!result.error) choose(result.labels[0], null);
  const heading = h("header", h("h2", { dir: "auto" }, titleOf(result.document)), h("p.facts", (result.error || result.needs_review) && stateOf(result), h("span.quiet", factsOf(result.document))));
  return h(view ? "div.workbench.card.flush.tall" : "div.workbench.card.flush", h("div.reading", heading, view?.element),
    h("div.deciding", h("div.body", h("h2", "Labels ", h("span.quiet", result.model?.name)), warningsOf(result), list)));
}

function filePicker(text, take) {
  function chosen() {
    if (input.files.length) take([...input.files]);
    input.value = "";
  }
  const input = h("input", { type: "file", multiple: true, hidden: true, "aria-label": text, onchange: chosen });
  return [button("", text, () => input.click()), input];
}

function takesDrops(element, take) {
  function handle(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") take([...event.dataTransfer.files]);
  }
  for (const type of ["dragover", "dragleave", "drop"]) element.addEventListener(type, handle);
  return element;
}

function checkSize(file) {
  if (file.size > session.max_body_bytes) {
    throw new ApiError(413, `${file.name} is past the limit of ${number(session.max_body_bytes)} bytes. Put it into the inbox directly.`);
  }
}

async function uploadAll(files) {
  const states = files.map((file) => {
    const state = h("div.row", badge("Waiting"));
    uploads.prepend(h("li", h("strong", file.name), state));
    return state;
  });
  for (const [position, file] of files.entries()) await upload(file, states[position], { "if-none-match": "*" });
}

async function upload(file, state, headers) {
  try {
    checkSize(file);
    fill(state, badge("Uploading"));
    const reply = await send("PUT", `inbox/${encodeURIComponent(file.name)}`, { body: file, headers });
    watch(await reply.json(), state, Date.now());
  } catch (error) {
    const again = () => upload(file, state, error.status === 412 ? {} : headers);
    fill(state, error.status === 412 ? [badge("Already in the inbox", "warn"), button("", "Replace it", again)] : failure(error, again));
  }
}

async function watch(submitted, state, since) {
  const record = await get("history", { document: submitted.document }).catch(() => ({ results: [] }));
  const isNew = (result) => result.type !== "withdrawn" && [submitted.sha256, null].includes(result.document.sha256);
  const arrived = (result) =>
    result.error ? [stateOf(result), result.error.message] : [chips(result.labels), h("a", { href: link("review", { document: submitted.document, of: result.model.name }) }, "Review")];
  if (record.results.some(isNew)) return fill(state, record.results.filter(isNew).map(arrived));
  const waited = Date.now() - since;
  const text = waited > 20_000 ? "Still waiting. System shows whether the workers run." : "Waiting for its result";
  if (state.textContent !== text) fill(state, badge(text));
  setTimeout(() => watch(submitted, state, since), Math.min(10_000, 400 + waited / 10));
}
