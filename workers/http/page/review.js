// The review queue, most doubtful first. A document is in it once, whatever the number of its models.

import { get, mayEdit } from "./api.js";
import { undoLast } from "./decisions.js";
import { badge, button, empty, failure, fill, h, load, loading, toast } from "./dom.js";
import { hasDraft } from "./drafts.js";
import { conditionsOf, filterControls } from "./filters.js";
import { count, labelName, link, number, titleOf } from "./format.js";
import { listenToKeys, showKeys } from "./keys.js";
import { signedState } from "./subjects.js";
import { documentBadge, workbench } from "./workbench.js";

const SHOWN = [
  ["", "All unreviewed"],
  ["flagged", "Only those flagged"],
];

export function review(values, signal) {
  const [list, total, stage] = [h("div.list"), h("span.quiet"), h("div.stage")];
  // A row has a document's results by model. One that is decided stays in the list, so that nothing jumps.
  let queue = { rows: [], total: 0, next: null };
  let [current, open] = [null, null];
  const position = () => queue.rows.findIndex((row) => row.about.id === current?.document);
  const isWanted = (model) => !values.model || values.model.split("@")[0] === model;
  const openModels = (row) => [...row.results].filter(([, result]) => !signedState(result)).map(([model]) => model);
  const targetOf = (row) => row && { document: row.about.id, model: openModels(row)[0] };

  async function withPage(rows, cursor) {
    const flagged = { needs_review: values.show === "flagged" || null };
    const page = await get("results", { ...conditionsOf(values), ...flagged, type: "classified", review: "none", sort: "doubt", cursor });
    for (const result of page.results) {
      let row = rows.find((each) => each.about.id === result.document.id);
      if (!row) rows.push((row = { about: result.document, results: new Map() }));
      if (!row.results.has(result.model.name)) row.results.set(result.model.name, result);
    }
    return { ...page, rows };
  }

  function refresh({ keepsDocument, isQuiet } = {}) {
    const before = current;
    return load(list, !isQuiet && "Loading the queue", async (isLatest) => {
      const fresh = await withPage([]);
      if (!isLatest() || signal.aborted) return;
      queue = fresh;
      open?.models.forEach(noteStanding);
      const staysOpen = current && (keepsDocument || current !== before || position() >= 0);
      if (!staysOpen) show(targetOf(queue.rows[0]), { isUnasked: isQuiet });
      drawList();
    });
  }

  async function extend() {
    const extended = queue;
    extended.next = (await withPage(extended.rows, extended.next)).next;
    drawList();
  }

  function noteStanding(item) {
    const { document, model, error } = item.result;
    const row = queue.rows.find((each) => each.about.id === document.id);
    if (row?.results.has(model.name) && !error) row.results.set(model.name, item);
  }

  function drawList() {
    function item(row) {
      const results = [...row.results.values()];
      const attributes = { type: "button", "aria-current": row.about.id === current?.document, onclick: () => show(targetOf(row)) };
      const title = h("span.clamped", { lang: row.about.language, dir: "auto" }, titleOf(row.about));
      const isLeftBegun = row.about.id !== current?.document && hasDraft(row.about.id);
      const labels = results.flatMap((result) => result.labels).map(labelName).join(", ");
      const facts = h("span.sub", isLeftBegun ? badge("Unsaved", "warn") : documentBadge(results), h("span.quiet", labels));
      return h(openModels(row).length ? "li" : "li.done", h("button", attributes, title, facts));
    }
    const hadFocus = list.contains(document.activeElement);
    const signed = queue.rows.flatMap((row) => [...row.results.values()]).filter(signedState).length;
    const left = queue.next ? count(queue.total - signed, "result") : number(queue.rows.filter((row) => openModels(row).length).length);
    fill(total, `${left} left`);
    fill(list, h("ul", queue.rows.map(item)), queue.next && button(".plain", "Show more", () => extend().catch(report)));
    const shown = list.querySelector("[aria-current]");
    shown?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (hadFocus) shown?.focus();
  }

  function nothingLeft() {
    if (!queue.is_complete) return empty("The stored results are being indexed.", "They will show here in a moment.");
    if (Object.keys(conditionsOf(values)).length || values.show) {
      return empty("Nothing to review under these filters.", h("a", { href: "#review" }, "Clear the filters"), " to see the whole queue.");
    }
    return empty("Nothing to review.", "New documents appear here by themselves. ", h("a", { href: "#try" }, "Upload one"), ", or ", h("a", { href: "#browse" }, "browse what was decided"), ".");
  }

  /** `isUnasked` if the editor has not asked for this document, and so may be about to sign the one before. */
  function show(target, { isUnasked } = {}) {
    const address = link("review", Object.assign(values, { document: target?.document, of: target?.model }));
    if (signal.aborted) return;
    [current, open] = [target ?? null, null];
    history.replaceState(null, "", address);
    drawList();
    const hadFocus = stage.contains(document.activeElement);
    stage.inert = Boolean(target); // or a quick second click would decide on the document that is leaving
    return load(stage, target && "Loading the document", async (isLatest) => {
      if (!target) return nothingLeft();
      const found = await get("review/all", { document: target.document }).catch((error) => error);
      if (!isLatest()) return;
      stage.inert = false;
      if (found instanceof Error) return h("div.padded.stack", failure(found, () => show(target)), h("div.row", button("", "Next", () => next(), "j")));
      const finished = () => current === target && position() >= 0 && next({ isUnasked: true });
      open = { ...workbench(found, { ...target, isUnasked }, { next: () => next(), finished, reload, isWanted }), models: found.models };
      fill(stage, open.element);
      found.models.forEach(noteStanding);
      drawList();
      if (hadFocus) stage.querySelector("h2").focus();
    });
  }

  function reload(target) {
    if (signal.aborted) location.hash = link("review", { document: target.document, of: target.model });
    else show({ ...target });
  }

  async function next(how) {
    const from = current;
    const following = () => queue.rows.slice(position() + 1).find((row) => openModels(row).length);
    try {
      while (!following() && queue.next && current === from) await extend();
    } catch (error) {
      return report(error);
    }
    if (current !== from) return;
    if (following()) return show(targetOf(following()), how);
    [current, open] = [null, null];
    stage.turn = null; // a document that is still loading is no longer wanted
    stage.inert = false;
    fill(stage, loading("Looking for more"));
    return refresh({ isQuiet: true });
  }

  function afterDecision({ type, detail: subject }) {
    noteStanding(subject.item);
    const isTyping = stage.contains(document.activeElement) && document.activeElement.matches("input, textarea");
    if (type === "undone" && !isTyping) show({ ...subject.target }, { isUnasked: true });
    else drawList();
  }

  const previous = () => position() > 0 && show(targetOf(queue.rows[position() - 1]));
  listenToKeys(() => ({ ...open?.shortcuts(), j: () => next(), k: previous, u: () => mayEdit() && undoLast(open?.decision()) }), signal);
  for (const type of ["decided", "undone"]) addEventListener(type, afterDecision, { signal });
  const watching = setInterval(() => !current && !document.hidden && !list.hasAttribute("aria-busy") && refresh({ isQuiet: true }), 2000);
  signal.addEventListener("abort", () => clearInterval(watching));
  const controls = filterControls("review", values, () => refresh());
  const isFiltered = Boolean(values.show || values.label || values.language || values.model);
  const more = h("details", { open: isFiltered }, h("summary", "Filters"), h("div.stack", controls.choice("Show", "show", SHOWN), controls.label(), controls.language(), controls.model()));
  if (values.document) show({ document: values.document, model: values.of, part: Number(values.part) || undefined });
  refresh({ keepsDocument: true });
  return h("div.review",
    h("section.queue", { "aria-label": "Queue" },
      h("header", h("div.row.apart", h("h1", "To review"), total), controls.search(), more),
      list,
      h("div.foot", button(".plain", "Keyboard shortcuts", showKeys, "?"))),
    stage);
}

const report = (error) => toast(error.message);
