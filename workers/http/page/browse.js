// Searches the results, and exports or approves a selection.

import { get, mayEdit, post, send, session, signature } from "./api.js";
import { button, confirmed, empty, failure, field, fill, h, load, note, table, toast } from "./dom.js";
import { conditionsOf, filterControls } from "./filters.js";
import { chips, count, factsOf, fileName, keyOf, link, named, number, stateOf, titleOf } from "./format.js";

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

export function browse(values) {
  const [found, bar, outcome] = [h("div"), h("div.row.bar"), h("div")];
  const selected = new Map(); // by key: a result with its revision
  const approved = new Set(); // event ids; their successors may not be published yet
  let [cursors, total] = [[null], 0];
  const conditions = () => ({ ...conditionsOf(values), ...STATES[values.state ?? ""]?.[1], sort: values.sort || "newest" });

  function startOver() {
    cursors = [null];
    selected.clear();
    refresh();
  }

  function refresh() {
    return load(found, "Searching", async (isLatest) => {
      const page = await get("results", { ...conditions(), limit: PAGE, cursor: cursors.at(-1) });
      if (isLatest()) total = page.total;
      drawBar();
      const building = !page.is_complete && note("warn", h("p", "The stored results are still being indexed, so some are missing."), button("", "Look again", refresh));
      return [building, page.results.length ? listing(page) : nothing()];
    });
  }

  function nothing() {
    if (Object.keys(conditions()).length > 1) return empty("No result matches.", "Try fewer words, or ", h("a", { href: "#browse" }, "clear the filters"), ".");
    return empty("There are no results yet.", h("a", { href: "#try" }, "Upload a document"), ", or put files into the inbox.");
  }

  function listing(page) {
    const box = (label, checked, onchange) => h("input", { type: "checkbox", "aria-label": label, checked, onchange });
    function select(position, isSelected) {
      const result = page.results[position];
      if (isSelected) selected.set(keyOf(result), { result, seen: page.revisions[position] });
      else selected.delete(keyOf(result));
      boxes[position].checked = isSelected;
      drawBar();
    }
    const boxes = page.results.map((result, position) =>
      box(`Select ${titleOf(result.document)}`, selected.has(keyOf(result)), (event) => select(position, event.target.checked)));
    const all = box("Select all on this page", false, (event) => boxes.forEach((_, position) => select(position, event.target.checked)));
    const first = (cursors.length - 1) * PAGE + 1;
    const turn = (text, isPossible, move) => Object.assign(button("", text, () => (move(), refresh())), { disabled: !isPossible });
    return [
      h("div.card.flush.results", table("Results", [h("span", all, h("span.unseen", "Selected")), "Document", "Labels", "State", h("span.unseen", "More")], page.results.map((result, position) => [boxes[position], ...cells(result)]))),
      h("div.row.apart.bar", h("span.quiet", `${number(first)}–${number(first + page.results.length - 1)} of ${number(page.total)}`),
        h("div.row", turn("Previous", cursors.length > 1, () => cursors.pop()), turn("Next", page.next, () => cursors.push(page.next)))),
    ];
  }

  function cells(result) {
    const about = result.document;
    const past = link("history", { document: about.id });
    const href = result.type === "classified" ? link("review", { document: about.id, of: result.model.name }) : past;
    const facts = [factsOf(about), about.title && fileName(about.id), session.models?.length > 1 && result.model?.name];
    const review = result.review ?? (approved.has(result.event_id) && { state: "approved" });
    return [
      [h("a.clamped", { href, lang: about.language, dir: "auto" }, titleOf(about)), h("span.sub.quiet", facts.filter(Boolean).join(" · "))],
      result.error ? h("span.quiet", result.error.message) : result.type === "classified" && chips(result.labels),
      [stateOf({ ...result, review }), result.review && h("span.sub.quiet", result.review.by)],
      h("a", { href: past }, "History"),
    ];
  }

  function drawBar() {
    const size = selected.size;
    const which = size ? "selection" : "all";
    const exports = [["xlsx", "Excel"], ["csv", "CSV"]].map(([format, name]) => button("", `Export ${which} as ${name}`, () => download(format)));
    const summary = h("strong", { role: "status" }, size ? `${number(size)} selected` : count(total, "result"));
    fill(bar, summary, size > 0 && mayEdit() && button(".primary", "Approve selection", approve), total > 0 && exports);
  }

  async function download(format) {
    const { label, ...rest } = conditions();
    const results = selected.size ? [...selected.values()].map(({ result }) => named(result)) : null;
    try {
      toast("Preparing the file…");
      const reply = await send("POST", "export", { json: { format, results, filter: { ...rest, label: label ? [label] : [] } } });
      const href = URL.createObjectURL(await reply.blob());
      h("a", { href, download: `lexstream-review.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      toast("Exported. After editing it, run lexstream review import.");
    } catch (error) {
      fill(outcome, failure(error));
    }
  }

  async function approve() {
    const chosen = [...selected.values()];
    const reason = h("input", { maxlength: 2000 });
    const content = [h("p", "You sign their labels as they stand. Each can be undone."), field("Reason (optional)", reason)];
    if (!(await confirmed(`Approve ${count(chosen.length, "result")}?`, content, "Approve"))) return;
    const failed = [];
    try {
      for (let start = 0; start < chosen.length; start += session.max_batch) {
        toast(`Approving… ${start} of ${chosen.length}`);
        const some = chosen.slice(start, start + session.max_batch);
        const decisions = some.map(({ result, seen }) => ({ ...named(result), action: "approve", seen, reason: reason.value, by: signature() }));
        (await post("decisions/batch", { decisions })).forEach((each, position) => {
          const { result } = some[position];
          selected.delete(keyOf(result));
          if (each.outcome === "recorded") approved.add(result.event_id);
          else failed.push(h("li", h("strong", titleOf(result.document)), ` ${each.detail}`));
        });
      }
      fill(outcome, failed.length > 0 && note("bad", h("p", "These were not approved. Open each to see how it stands."), h("ul", failed)));
      toast(`${count(chosen.length - failed.length, "result")} approved.`);
    } catch (error) {
      fill(outcome, failure(error));
    }
    refresh();
  }

  const controls = filterControls("browse", values, startOver);
  const states = Object.entries(STATES).map(([key, [name]]) => [key, name]);
  refresh();
  return h("div.page", h("h1", "Browse"),
    h("div.filters", { role: "search" }, controls.search(), controls.label(), controls.choice("State", "state", states), controls.language(), controls.model(),
      controls.date("Published from", "published_from"), controls.date("Published until", "published_to"), controls.choice("Order", "sort", ORDERS)),
    bar, outcome, found);
}
