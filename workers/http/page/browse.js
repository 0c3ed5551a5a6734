// Searches the acts. The page and the selection are kept in the browser's history, so Back returns to them.

import { get, mayEdit } from "./api.js";
import { approveAll, exportSheet, importSheet } from "./bulk.js";
import { button, empty, fill, h, load, note, table } from "./dom.js";
import { filePicker } from "./files.js";
import { conditionsOf, filterControls } from "./filters.js";
import { count, keyOf, named, number } from "./format.js";
import { redraw } from "./labels.js";
import { cellsOf, nameOf, snapshotOf } from "./rows.js";

const PAGE = 50;
const STATES = {
  "": ["All", {}],
  flagged: ["Needs review", { needs_review: true }],
  none: ["Unreviewed", { type: "classified", review: "none" }],
  approved: ["Approved", { review: "approved" }],
  corrected: ["Corrected", { review: "corrected" }],
  rejected: ["Rejected", { type: "rejected" }],
  withdrawn: ["Withdrawn", { type: "withdrawn" }],
};
const ORDERS = [
  ["", "Latest result"],
  ["published", "Latest published"],
  ["doubt", "Most doubtful"],
];

export function browse(values, signal) {
  const [found, bar, outcome] = [h("div"), h("div.row.bar"), h("div")];
  const scroller = document.getElementById("screen");
  const kept = history.state?.browse ?? {};
  const selected = new Map(kept.selected); // by key: what its row showed
  const unfolded = new Set(kept.unfolded);
  let cursors = kept.cursors ?? [null];
  let [page, timer] = [null, null];
  const conditions = () => ({ ...conditionsOf(values), ...STATES[values.state ?? ""]?.[1], sort: values.sort || "newest" });
  const shownRows = () => page.acts.flatMap((act) => [act, ...(act.copies ?? [])]);

  function remember() {
    const state = { cursors, selected: [...selected], unfolded: [...unfolded], scrolled: scroller.scrollTop };
    if (!signal.aborted) history.replaceState({ browse: state }, "");
  }

  function startOver() {
    cursors = [null];
    selected.clear();
    unfolded.clear();
    fill(outcome);
    refresh();
  }

  async function fetchPage(isLatest) {
    const fetched = await get("acts", { ...conditions(), limit: PAGE, cursor: cursors.at(-1) }, signal);
    if (!fetched.acts.length && cursors.length > 1 && isLatest()) {
      cursors.pop(); // all that was on the last page has left the list
      return fetchPage(isLatest);
    }
    for (const act of fetched.acts.filter((each) => unfolded.has(keyOf(each.result)))) act.copies = await get("copies", named(act.result), signal);
    return fetched;
  }

  /** Quietly, it leaves the list usable. Otherwise nothing can be done with rows that are on their way out. */
  function refresh(isQuiet) {
    clearTimeout(timer);
    if (signal.aborted) return;
    if (!isQuiet) {
      page = null;
      drawBar();
    }
    return load(found, isQuiet ? null : "Searching", async (isLatest) => {
      const fetched = await fetchPage(isLatest).catch((error) => error);
      if (!isLatest()) return;
      const isAsShown = JSON.stringify(fetched) === JSON.stringify(page); // drawing it again would take the focus
      page = fetched instanceof Error ? null : fetched;
      drawBar();
      if (!page) throw fetched;
      dropChanged();
      if (!isAsShown) draw();
      if (!page.is_complete || shownRows().some((row) => row.is_pending)) timer = setTimeout(refresh, 2000, true);
    });
  }

  /** A tick stands for the labels that were beside it. */
  function dropChanged() {
    const changed = shownRows().filter((row) => (selected.get(keyOf(row.result))?.seen ?? row.revision) !== row.revision);
    for (const row of changed) selected.delete(keyOf(row.result));
    if (changed.length) fill(outcome, note("warn", `${count(changed.length, "result")} changed meanwhile, and left the selection.`));
  }

  function draw() {
    const building = !page.is_complete && note("warn", "The stored results are still being indexed, so some are missing.");
    const undated = page.undated > 0 && h("p.quiet", `Left out, with neither a date nor a year: ${count(page.undated, "act")}.`);
    redraw(found, h("div.stack", building, undated, page.acts.length ? [listing(), pager()] : page.is_complete && nothing()));
    drawBar();
    remember();
  }

  function nothing() {
    if (Object.keys(conditions()).length > 1) return empty("No result matches.", "Try fewer words, or ", h("a", { href: "#browse" }, "clear the filters"), ".");
    return empty("There are no results yet.", h("a", { href: "#try" }, "Upload a document"), ", or put files into the inbox.");
  }

  function checkbox(label, rows, focus) {
    function onchange(event) {
      if (!page) return;
      for (const row of rows) {
        if (event.target.checked) selected.set(keyOf(row.result), snapshotOf(row));
        else selected.delete(keyOf(row.result));
      }
      draw();
    }
    const checked = rows.every((row) => selected.has(keyOf(row.result)));
    return h("input", { type: "checkbox", "aria-label": label, "data-focus": focus, checked, onchange });
  }

  function unfolder(act) {
    const key = keyOf(act.result);
    function toggle(event) {
      event.target.ariaBusy = "true";
      if (!unfolded.delete(key)) unfolded.add(key);
      for (const copy of act.copies ?? []) selected.delete(keyOf(copy.result));
      refresh(true);
    }
    const attributes = { type: "button", "aria-expanded": String(Boolean(act.copies)), "data-focus": `unfold ${key}`, onclick: toggle };
    return act.others > 0 && h("button.link", attributes, count(act.others, "other result"));
  }

  function listing() {
    const rows = shownRows();
    const cells = (row) => [checkbox(`Select ${nameOf(row)}`, [row], keyOf(row.result)), ...cellsOf(row, unfolder(row))];
    const all = h("label.row", checkbox("Select all on this page", rows, "all"), h("span.unseen", "Selected"));
    return h("div.card.flush.results", table("Results", [all, "Act", "Labels", "State", h("span.unseen", "More")], rows.map(cells)));
  }

  function pager() {
    const last = page.next ? Math.min(page.total, cursors.length * PAGE) : page.total;
    function turn(text, isPossible, move) {
      async function onclick() {
        if (!page) return;
        move();
        await refresh();
        scroller.scrollTop = 0;
      }
      return h("button", { type: "button", disabled: !isPossible, "data-focus": text, onclick }, text);
    }
    return h("div.row.apart", h("span.quiet", `${number(last - page.acts.length + 1)}–${number(last)} of ${number(page.total)}`),
      h("div.row", turn("Previous", cursors.length > 1, () => cursors.pop()), turn("Next", page.next, () => cursors.push(page.next))));
  }

  function drawBar() {
    const chosen = [...selected.values()];
    const totals = page && (page.results > page.total ? `${count(page.total, "act")}, ${count(page.results, "result")}` : count(page.total, "result"));
    const summary = h("strong", { role: "status" }, [totals, chosen.length && `${number(chosen.length)} selected`].filter(Boolean).join(" · "));
    const download = (format) => exportSheet(format, chosen, conditions(), outcome);
    const exports = [["xlsx", "Excel"], ["csv", "CSV"]].map(([format, name]) => button("", `Export ${chosen.length ? "selection" : "all"} as ${name}`, () => download(format)));
    const onSelection = [mayEdit() && button(".primary", "Approve selection", () => approve(chosen)), button("", "Clear selection", () => (selected.clear(), draw()))];
    fill(bar, summary, page && [chosen.length > 0 && onSelection, (page.total > 0 || chosen.length > 0) && exports]);
  }

  async function approve(chosen) {
    const isSent = await approveAll(chosen, outcome, (each) => selected.delete(each.key));
    if (isSent) refresh();
  }

  const controls = filterControls("browse", values, startOver);
  const states = Object.entries(STATES).map(([key, [name]]) => [key, name]);
  const importing = mayEdit() && h("div", filePicker("Import a spreadsheet…", ([file]) => importSheet(file, outcome).then(() => refresh(true)), { accept: ".xlsx,.csv", multiple: false }));
  found.addEventListener("click", (event) => event.target.closest("a") && remember());
  refresh().then(() => !signal.aborted && (scroller.scrollTop = kept.scrolled ?? 0));
  return h("div.page.browse", h("div.row.apart", h("h1", "Browse"), importing),
    h("div.filters", { role: "search" }, controls.search(), controls.label(), controls.choice("State", "state", states), controls.language(), controls.model(),
      controls.dates(), controls.choice("Order", "sort", ORDERS)),
    bar, outcome, found);
}
