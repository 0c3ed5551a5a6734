// The review queue, most doubtful first, and the keyboard that works through it.

import { get, post, signature } from "./api.js";
import { badge, button, dialog, empty, failure, fill, h, load, loading, table, toast } from "./dom.js";
import { editor } from "./editor.js";
import { conditionsOf, filterControls } from "./filters.js";
import { capitalised, keyOf, labelName, link, named, number, titleOf } from "./format.js";

const SHOWN = [
  ["", "All unreviewed"],
  ["flagged", "Only those flagged"],
];
const KEYS = [
  ["a", "Approve, or save the correction, and go on"],
  ["Ctrl Enter", "The same, while typing"],
  ["j k", "Next and previous document"],
  ["1 – 9", "Show a label's evidence"],
  ["x", "Remove that label, or keep it after all"],
  ["l", "Add a label"],
  ["r", "Give a reason"],
  ["u", "Undo this document's decision, or else your last"],
  ["Esc", "Leave a field"],
];
const decisions = []; // this visit's, for undo

export function review(values, signal) {
  const [list, total, stage] = [h("div.list"), h("span.quiet"), h("div.stage")];
  const decided = new Map(); // states by key; such a result stays in the list, so that nothing jumps
  let queue = { results: [], total: 0, next: null };
  let [current, open] = [values.document ? { document: values.document, model: values.of } : null, null];
  const keyNow = () => JSON.stringify(current);
  const position = () => queue.results.findIndex((result) => keyOf(result) === keyNow());

  function fetchPage(cursor) {
    const flagged = { needs_review: values.show === "flagged" || null };
    return get("results", { ...conditionsOf(values), ...flagged, type: "classified", review: "none", sort: "doubt", cursor });
  }

  function refresh(keepsDocument) {
    return load(list, "Loading the queue", async (isLatest) => {
      const page = await fetchPage();
      if (!isLatest() || signal.aborted) return;
      queue = page;
      decided.clear();
      if (!(keepsDocument && current) && position() < 0) show(queue.results[0] && named(queue.results[0]));
      drawList();
    });
  }

  async function extend() {
    const [before, page] = [queue, await fetchPage(queue.next)];
    const known = new Set(before.results.map(keyOf));
    before.results.push(...page.results.filter((result) => !known.has(keyOf(result))));
    before.next = page.next;
    drawList();
  }

  function drawList() {
    function item(result) {
      const state = decided.get(keyOf(result));
      const mark = state ? badge(capitalised(state), "good") : result.needs_review && badge("Flagged", "warn");
      const attributes = { type: "button", "aria-current": keyOf(result) === keyNow(), onclick: () => show(named(result)) };
      const title = h("span.clamped", { lang: result.document.language, dir: "auto" }, titleOf(result.document));
      return h(state ? "li.done" : "li", h("button", attributes, title, h("span.sub", mark, h("span.quiet", result.labels.map(labelName).join(", ")))));
    }
    const hadFocus = list.contains(document.activeElement);
    fill(total, `${number(Math.max(0, queue.total - decided.size))} left`);
    fill(list, h("ul", queue.results.map(item)), queue.next && button(".plain", "Show more", () => extend().catch(report)));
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

  function show(target) {
    if (signal.aborted) return;
    [current, open] = [target ?? null, null];
    history.replaceState(null, "", link("review", Object.assign(values, { document: target?.document, of: target?.model })));
    drawList();
    const hadFocus = stage.contains(document.activeElement);
    stage.inert = Boolean(target); // or a quick second click would decide on the document that is leaving
    return load(stage, "Loading the document", async (isLatest) => {
      if (!target) return nothingLeft();
      const item = await get("review", target).catch((error) => error);
      if (!isLatest()) return;
      stage.inert = false;
      if (item instanceof Error) return h("div.padded.stack", failure(item, () => show(target)), h("div.row", button("", "Next", next, "j")));
      current = named(item.result);
      open = editor(current, item, { decided: afterDecision, undone: afterUndo, next, reload: () => show(target) });
      fill(stage, open.element);
      if (hadFocus) stage.querySelector("h2").focus();
    });
  }

  async function next() {
    if (position() >= queue.results.length - 1 && queue.next) await extend().catch(report);
    const following = queue.results.slice(position() + 1).find((result) => !decided.has(keyOf(result)));
    if (following) return show(named(following));
    current = null;
    fill(stage, loading("Looking for more"));
    open = null;
    return refresh();
  }

  function afterDecision(target, receipt) {
    const key = JSON.stringify(target);
    if (queue.results.some((result) => keyOf(result) === key)) decided.set(key, receipt.review.state);
    decisions.push({ target, seen: receipt.revision });
    const later = receipt.is_forwarded ? "" : " It will be published when the workers are back.";
    toast(`${capitalised(receipt.review.state)}.${later}`, button(".link", "Undo", undoLast));
    if (key === keyNow() && position() >= 0) next();
    else drawList();
  }

  function afterUndo(target) {
    const key = JSON.stringify(target);
    const own = decisions.findLastIndex((each) => JSON.stringify(each.target) === key);
    if (own >= 0) decisions.splice(own, 1);
    decided.delete(key);
    toast("The decision is undone.");
    show(target);
  }

  function undoLast() {
    const last = decisions.pop();
    if (!last) return toast("There is nothing to undo.");
    const undone = post("decisions", { ...last.target, action: "undo", seen: last.seen, by: signature() });
    return undone.then(() => afterUndo(last.target), report);
  }

  const shortcuts = {
    a: () => open?.submit(),
    j: next,
    k: () => position() > 0 && show(named(queue.results[position() - 1])),
    l: () => open?.focusSearch(),
    r: () => open?.focusReason(),
    x: () => open?.toggleChosen(),
    u: () => (open?.hasDecision() ? open.undo() : undoLast()),
    "?": showKeys,
  };
  for (let digit = 1; digit <= 9; digit++) shortcuts[digit] = () => open?.chooseNumber(digit - 1);

  function keyDown(event) {
    if (document.querySelector("dialog") || event.altKey) return;
    const isTyping = event.target.matches("input, textarea, select");
    // On a Greek or Cyrillic keyboard, the key in the same place.
    const key = /^[ -~]+$/.test(event.key) ? event.key.toLowerCase() : event.code.replace("Key", "").toLowerCase();
    let action = !isTyping && localStorage.getItem("keys") !== "off" && Object.hasOwn(shortcuts, key) && shortcuts[key];
    if (event.ctrlKey || event.metaKey) action = key === "enter" && shortcuts.a;
    if (key === "escape" && isTyping) action = () => event.target.blur();
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || "jk".includes(key)) action(); // a key that is held down must not approve the queue
  }

  addEventListener("keydown", keyDown, { signal });
  const watching = setInterval(() => !current && !document.hidden && refresh(), 2000);
  signal.addEventListener("abort", () => clearInterval(watching));
  const controls = filterControls("review", values, () => refresh());
  const isFiltered = Boolean(values.show || values.label || values.language || values.model);
  const more = h("details", { open: isFiltered }, h("summary", "Filters"), h("div.stack", controls.choice("Show", "show", SHOWN), controls.label(), controls.language(), controls.model()));
  if (current) show(current);
  refresh(true);
  return h("div.review",
    h("section.queue", { "aria-label": "Queue" },
      h("header", h("div.row.apart", h("h1", "To review"), total), controls.search(), more),
      list,
      h("div.foot", button(".plain", "Keyboard shortcuts", showKeys, "?"))),
    stage);
}

const report = (error) => toast(error.message);

function showKeys() {
  const rows = KEYS.map(([keys, what]) => [keys.split(" ").map((key) => (key === "–" ? key : h("kbd", key))), what]);
  const onchange = (event) => localStorage.setItem("keys", event.target.checked ? "on" : "off");
  const single = h("label.row", h("input", { type: "checkbox", checked: localStorage.getItem("keys") !== "off", onchange }), "Use single keys");
  const box = dialog("Keyboard shortcuts", table("Shortcuts", ["Key", "Does"], rows), h("div.row.apart", single, button(".primary", "Close", () => box.close())));
}
