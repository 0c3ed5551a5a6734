// Adding and editing a subscription, with a preview of what it would have taken.

import { get, post, routedModels, send } from "./api.js";
import { digestEntries, labelNames, pathOf, TICKED, TRANSPORTS } from "./delivery.js";
import { button, choice, confirmed, dialog, failure, field, fill, h, load, note, toast } from "./dom.js";
import { labelName, link } from "./format.js";
import { labelSearch } from "./labels.js";

const BLANK = { transport: "stream", cap: 10_000, cap_bytes: 100_000_000, timeout_seconds: 15 };
const WORD_LISTS = { jurisdictions: ["Jurisdictions", "EU, GR"], languages: ["Languages", "en, el"], models: ["Models", "eu-directory"] };
const LIMITS = { cap: "Most results waiting", cap_bytes: "Most bytes waiting", timeout_seconds: "Seconds for an endpoint to answer" };

export const tick = (text, checked, value) => h("label.tick", h("input", { type: "checkbox", checked, value }), text);

/** A button that takes no second click while `work` runs, and shows its failure in `outcome`. */
export function action(text, outcome, work) {
  const element = h("button", { type: "button", "data-focus": text, onclick: () => attempt(element, outcome, work) }, text);
  return element;
}

async function attempt(control, outcome, work) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true"; // unlike `disabled`, it keeps the focus
  fill(outcome);
  await work().catch((error) => fill(outcome, failure(error)).scrollIntoView({ block: "nearest" }));
  control.ariaDisabled = null;
}

/** The secret is in the page only while this dialog is. */
export function showOnce(title, what, secret) {
  const text = h("textarea.secret", { value: secret, readonly: true, rows: 3, onfocus: () => text.select() });
  const said = h("span.quiet", { role: "status" });
  async function copy() {
    try {
      await navigator.clipboard.writeText(secret);
      fill(said, "Copied.");
    } catch {
      text.select();
      fill(said, "This browser lets the page copy nothing. Copy it yourself.");
    }
  }
  const buttons = h("div.row", button(".primary", "Copy", copy), button("", "Done", () => box.close()), said);
  const box = dialog(title, note("warn", "Copy it now. It is not shown again."), field(what, text), buttons);
  box.addEventListener("cancel", (event) => event.preventDefault());
}

/** Without a `name`, it adds one. */
export function subscriptionForm(name, signal) {
  const [body, back] = [h("div"), link("subscriptions", { name })];
  load(body, "Loading the subscription", async () => {
    if (!name) return form(BLANK, null, signal);
    const [old, nameOf] = await Promise.all([get(pathOf(name)), labelNames()]);
    return old.read_only ? note("warn", "It is read-only, since it comes from the settings.") : form(old, nameOf, signal);
  });
  return h("div.page.client", h("p", h("a", { href: back }, name ? `Back to ${name}` : "All subscriptions")), h("h1", name ? `Edit ${name}` : "Add a subscription"), body);
}

function form(old, nameOf, signal) {
  const [preview, outcome, save] = [h("div.stack"), h("div"), h("button.primary", old.name ? "Save" : "Add")];
  const [filter, delivery] = [filterFields(old, nameOf), deliveryFields(old)];
  let [isEdited, previewed] = [false, null];

  /** A preview goes as soon as it is of another filter than the form's. */
  function edited() {
    isEdited = true;
    if (previewed && previewed !== JSON.stringify(filter.read())) load(preview, "", async () => h("p.quiet", "The filter has changed. Preview it again."));
  }

  function showPreview() {
    if (!filter.isValid()) return;
    const asked = filter.read();
    previewed = JSON.stringify(asked);
    load(fill(preview), "Reading the last 30 days", async () => digestEntries(await post("subscriptions/preview", { ...asked, name: old.name })));
  }

  async function store() {
    const json = { ...filter.read(), ...delivery.read() };
    const losesStream = old.name && old.transport === "stream" && json.transport === "digest";
    if (losesStream && !(await confirmed("Delete its stream?", h("p", "The results that wait there are deleted too."), "Delete it"))) return;
    const reply = await (old.name ? send("PATCH", pathOf(old.name), { query: { revision: old.revision }, json }) : send("POST", "subscriptions", { json }));
    const saved = await reply.json();
    isEdited = false;
    toast(`${saved.name} is ${old.name ? "saved" : "added"}.`);
    if (!signal.aborted) location.replace(link("subscriptions", { name: saved.name }));
    if (saved.secret) showOnce(`The secret of ${saved.name}`, "Secret", saved.secret);
  }

  function submit(event) {
    event.preventDefault();
    if (filter.isValid()) attempt(save, outcome, store);
  }

  addEventListener("beforeunload", (event) => isEdited && event.preventDefault(), { signal });
  fill(preview, h("p.quiet", "See which acts this filter would have taken in the last 30 days. Nothing is saved."));
  const unfold = { handleEvent: ({ target }) => target.closest("details")?.setAttribute("open", "") };
  const fields = h("form.stack", { onsubmit: submit, oninput: edited }, delivery.element, filter.element, outcome, h("div.row", save));
  fields.addEventListener("invalid", unfold, { capture: true });
  return h("div.pair", fields, h("section.card.stack", h("div.row.apart", h("h2", "Preview"), button("", "Preview the last month", showPreview)), preview));
}

function deliveryFields(old) {
  const switchable = ["stream", "digest"].includes(old.transport) ? ["stream", "digest"] : [old.transport];
  const name = h("input", { required: true, maxlength: 64, pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*", title: "Latin letters and digits, then also . _ -", autocomplete: "off" });
  const transport = choice("transport", (old.name ? switchable : Object.keys(TRANSPORTS)).map((key) => [key, TRANSPORTS[key]]), old.transport);
  const url = h("input", { type: "url", required: !old.name, autocomplete: "off", placeholder: old.name ? `Empty keeps the one at ${old.host}` : "https://" });
  const since = h("input", { type: "date", max: "9999-12-31" });
  const limits = Object.keys(LIMITS).map((name) => h("input", { type: "number", name, value: old[name], required: true, min: 0, step: name === "timeout_seconds" ? "any" : 1 }));
  const [changesOnly, reasons] = [tick("Leave out results whose labels are unchanged", old.label_changes_only), tick("Include editors’ reasons, which are internal notes", old.reasons)];
  const endpoint = field("Endpoint", url);
  const fit = () => (endpoint.hidden = url.disabled = transport.value !== "webhook");
  transport.addEventListener("change", fit);
  fit();

  const read = () => ({
    name: old.name ? undefined : name.value,
    since: since.value ? new Date(`${since.value}T00:00`).toISOString() : undefined,
    transport: transport.value,
    url: (!url.disabled && url.value) || undefined,
    label_changes_only: changesOnly.control.checked,
    reasons: reasons.control.checked,
    ...Object.fromEntries(limits.map((input) => [input.name, input.valueAsNumber])),
  });
  const element = h("section.card.stack",
    h("h2", "Delivery"),
    h("div.abreast", !old.name && field("Name", name), field("Sent by", transport), !old.name && field("Start from, if not now", since)),
    endpoint,
    h("details", h("summary", "More on delivery"), h("div.stack", changesOnly, reasons, h("div.abreast", limits.map((input) => field(LIMITS[input.name], input))))));
  return { element, read };
}

function filterFields({ filter, unmatched }, nameOf) {
  const labels = labelPicker(new Map(filter?.labels.map((id) => [id, nameOf(id, filter)])));
  const acts = h("textarea", { rows: 2, value: filter?.acts.join("\n"), placeholder: "None, or such as Regulation (EU) 2016/679" });
  const words = Object.entries(WORD_LISTS).map(([name, [, example]]) => h("input", { name, value: filter?.[name].join(", "), placeholder: `Any, or such as ${example}` }));
  const score = h("input", { type: "number", min: 0, max: 1, step: "any", value: filter?.min_score, placeholder: "Any, or such as 0.8" });
  const review = choice("needs_review", [["", "Either"], ["true", "Yes"], ["false", "No"]], String(filter?.needs_review ?? ""));
  const ticks = ([name, [title, options]]) =>
    h("fieldset", { name }, h("legend", title), Object.entries(options).map(([value, text]) => tick(text, filter?.[name].includes(value), value)));
  const groups = Object.entries(TICKED).map(ticks);
  const [jurisdictions, languages, models] = words.map((input) => field(WORD_LISTS[input.name][0], input));
  const isRare = filter && (filter.types.length || filter.causes.length || filter.models.length || filter.needs_review !== null);
  const all = h("fieldset.stack",
    h("p.quiet", "It takes what has one of the labels or concerns one of the acts, and meets every other condition. With nothing set, it takes everything."),
    labels.element,
    field("Acts to follow, one a line", acts),
    groups[0],
    h("div.abreast", jurisdictions, languages, field("Least score", score)),
    h("details", { open: isRare ? "" : null }, h("summary", "More conditions"), h("div.stack", groups.slice(1), h("div.abreast", models, field("Needs review", review)))));
  const rest = tick("Take only what no other filter takes", unmatched);
  const fit = () => (all.hidden = all.disabled = rest.control.checked);
  rest.addEventListener("change", fit);
  fit();

  function read() {
    const listed = (text, separator) => text.split(separator).map((each) => each.trim()).filter(Boolean);
    const wanted = {
      labels: labels.read(),
      acts: listed(acts.value, "\n"),
      ...Object.fromEntries(words.map((input) => [input.name, listed(input.value, /[\s,]/)])),
      ...Object.fromEntries(groups.map((group) => [group.name, [...group.querySelectorAll(":checked")].map((box) => box.value)])),
      min_score: score.value === "" ? null : score.valueAsNumber,
      needs_review: JSON.parse(review.value || "null"),
    };
    return { unmatched: rest.control.checked, filter: rest.control.checked ? null : wanted };
  }

  return { element: h("section.card.stack", h("h2", "What it takes"), all, rest), read, isValid: () => labels.isValid() && score.reportValidity() };
}

/** `picked` has the name of each label, by its id. */
function labelPicker(picked) {
  const list = h("ul.picked");
  const models = async () => (await routedModels()).map((model) => model.name);
  const { element, input } = labelSearch({ title: "Add a label", models, pick: (label) => change(() => picked.set(`${label.model}:${label.id}`, labelName(label))) });

  function draw() {
    const remove = (id, name) => h("button.plain", { type: "button", "aria-label": `Remove ${name}`, onclick: () => change(() => picked.delete(id)) }, "×");
    fill(list, [...picked].map(([id, name]) => h("li", { title: id }, name, remove(id, name))));
  }

  function change(edit) {
    edit();
    draw();
    input.focus();
    list.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /** A label that is typed but not picked would be left out unnoticed, and the client sent everything. */
  function isValid() {
    input.setCustomValidity(input.value.trim() && "Pick a label from the list, or empty this box.");
    return input.reportValidity();
  }

  const box = h("div.stack", { oninput: () => input.setCustomValidity("") }, element, list);
  draw();
  return { element: box, read: () => [...picked.keys()], isValid };
}
