// Classifies a text or a file without storing it, and uploads files into the inbox.

import { get, mayEdit, send, session } from "./api.js";
import { button, choice, empty, field, fill, h, load, note } from "./dom.js";
import { checkFile, filePicker, pathOf, takesDrops } from "./files.js";
import { chips, count, factsOf, stateOf, titleOf } from "./format.js";
import { labelList, redraw, showEvidence, warningsOf } from "./labels.js";
import { textView } from "./text.js";
import { uploadAll, uploadsView } from "./uploads.js";

const EXAMPLE = `Regulation on the rights of air passengers
Article 1
An air carrier shall compensate passengers whose flight is cancelled or delayed by more than three hours.
Article 2
Airports shall assist passengers with reduced mobility, free of charge.`;
const MOST_FILES = 20;
const pastedKey = () => `pasted by ${session.name}`;
let tooLongToKeep = null;
addEventListener("beforeunload", (event) => tooLongToKeep && event.preventDefault());

/** For as long as the tab is open. */
function keepPasted(text) {
  try {
    sessionStorage.setItem(pastedKey(), text);
    tooLongToKeep = null;
  } catch {
    sessionStorage.removeItem(pastedKey());
    tooLongToKeep = text;
  }
}

export function tryOut() {
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && classifyText();
  const text = h("textarea", { rows: 7, dir: "auto", value: tooLongToKeep ?? sessionStorage.getItem(pastedKey()), oninput: () => keepPasted(text.value), onkeydown });
  const model = choice("model", [["", "As routed"]]);
  const answers = h("div.stack");
  get("models").then(({ models }) => model.append(...models.map(({ name }) => h("option", { value: name }, name))), () => {});

  /** Each is sent alone, so that it gets its own text, whatever its name, and its own error. */
  async function classify(sources) {
    const query = { include_text: true, articles: true, model: model.value };
    const boxes = sources.map(() => h("div.stack"));
    fill(answers, boxes);
    for (const [position, { name, content }] of sources.entries()) {
      if (!boxes[position].isConnected) return;
      await load(boxes[position], `Classifying ${name ?? "the text"}`, async () => {
        const { results, texts } = await (await send("POST", "classify", { query, ...(await content()) })).json();
        return results.map((result) => shown(result, texts[0], name));
      });
      if (position === 0) boxes[0].scrollIntoView({ block: "nearest" });
    }
  }

  function classifyText() {
    const json = { text: text.value };
    if (json.text.trim()) return classify([{ content: () => ({ json }) }]);
    fill(answers, note("warn", "Paste a text first, or choose a file."));
    text.focus();
  }

  function classifyFiles(files) {
    async function form(file) {
      await checkFile(file);
      const body = new FormData();
      body.append("file", file, file.name);
      return { body };
    }
    if (files.length > MOST_FILES) return fill(answers, note("warn", `Those are ${files.length} files. Try up to ${MOST_FILES} at a time, or upload them.`));
    classify(files.map((file) => ({ name: pathOf(file), content: () => form(file) })));
  }

  function useExample() {
    text.value = EXAMPLE;
    keepPasted(EXAMPLE);
    classifyText();
  }

  const trying = h("section.card.stack", h("h2", "Try a text or a file"), h("p.quiet", "The server stores nothing. You can drop a file anywhere on this box."), field("Text", text),
    h("div.row.ends", button(".primary", "Classify", classifyText), filePicker("Classify a file…", classifyFiles), field("Model", model)));
  const uploading = h("section.card.stack", h("h2", "Upload into the inbox"), h("p.quiet", "These are stored, and subscribers get their results."),
    mayEdit() ? [h("div.drop", h("p", "Drop files or a folder here, or"), filePicker("Upload files…", uploadAll)), uploadsView] : note("warn", "Uploading needs the role editor."));
  fill(answers, empty("Labels and their evidence will show here.", !text.value && ["No text at hand? ", button(".link", "Use an example", useExample)]));
  return h("div.page", h("h1", "Try"), h("div.pair", takesDrops(trying, classifyFiles), mayEdit() ? takesDrops(uploading, uploadAll) : uploading), answers);
}

function shown(result, extracted, name) {
  const view = extracted && textView(extracted, result.document, result.parts);
  const side = h("div.stack");

  /** `part` is one act of the file, or null for all of it. */
  function choose(part, label, passage) {
    const labels = labelList((part ?? result).labels.map((each) => ({ label: each })), label, (...picked) => choose(part, ...picked));
    function act(each, position) {
      const isOpen = each === part;
      const title = each ? [each.citation, each.title].filter(Boolean).join(": ") : `The whole file, with ${count(result.parts.length, "act")}`;
      const attributes = { type: "button", "aria-expanded": String(isOpen), "data-focus": `act ${position}`, onclick: () => choose(each, (each ?? result).labels[0], 0) };
      return h("li", h("button.choose", attributes, each && h("span.quiet", position), h("span.clamped", { dir: "auto", lang: each && result.document.language }, title)), isOpen ? labels : chips((each ?? result).labels));
    }
    view?.showOnly(part);
    showEvidence(view, result, label, passage);
    redraw(side, result.parts.length ? h("ul.tried-acts", [null, ...result.parts].map(act)) : labels);
  }

  if (!result.error) choose(null, result.labels[0], null);
  const facts = [result.document.citation, factsOf(result.document), name].filter(Boolean).join(" · ");
  const heading = h("header", h("h2", { dir: "auto" }, titleOf(result.document)), h("p.facts", (result.error || result.needs_review) && stateOf(result), h("span.quiet", facts)));
  return h(view ? "div.workbench.tried.card.flush.tall" : "div.workbench.tried.card.flush", h("div.reading", heading, view?.element),
    h("div.deciding", h("div.body", h("h2", "Labels ", h("span.quiet", result.model?.name)), warningsOf(result), side)));
}
