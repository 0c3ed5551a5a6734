// Every result and decision of one document.

import { get } from "./api.js";
import { badge, h, load, table } from "./dom.js";
import { capitalised, chips, factsOf, link, moment, stateOf, titleOf } from "./format.js";

const ACTIONS = { approve: "Approved", correct: "Corrected", undo: "Undid a decision" };
const REVIEWS = { approved: "labels approved by", corrected: "labels corrected by", carried_over: "the earlier decision of", parts: "acts signed by" };
const CAUSES = {
  new: "Classified",
  backfill: "Classified",
  changed: "Classified after a change",
  reclassified: "Classified again",
  corrected: "Decision published",
};

export function documentHistory(values) {
  const element = h("div.stack");
  load(element, "Loading the history", async () => {
    const { results, history } = await get("history", { document: values.document });
    const about = results[0]?.document ?? { id: values.document };
    return [
      h("div", h("p.lead", { lang: about.language, dir: "auto" }, titleOf(about)), h("p.quiet", [factsOf(about), about.id].filter(Boolean).join(" · ")), about.act && h("a", { href: link("act", { act: about.act }) }, "Timeline of the act")),
      h("h2", "Now"),
      h("div.card.flush", table("Current results", ["Model", "State", "Labels", h("span.unseen", "More")], results.map(current), { stacks: true })),
      h("h2", "Every result and decision, latest first"),
      h("div.card.flush", table("History", ["When", "What", "Labels", "Model", "File's hash"], history.toReversed().map(past), { stacks: true })),
    ];
  });
  return h("div.page", h("h1", "History"), element);
}

function current(result) {
  const mayBeReviewed = result.model && result.type !== "withdrawn";
  return [
    result.model?.name ?? "None",
    stateOf(result),
    result.error?.message ?? chips(result.labels),
    mayBeReviewed && h("a", { href: link("review", { document: result.document.id, of: result.model.name }) }, "Review"),
  ];
}

function past(entry) {
  return [
    h("span.unbroken", moment(entry.at)),
    [event(entry), entry.refused && [" ", badge("Too late, no effect", "warn")], entry.reason && h("p.said", entry.reason)],
    entry.labels.length > 0 && chips(entry.labels),
    entry.model && [entry.model.name, h("span.sub.quiet", entry.model.version)],
    h("code", entry.sha256?.slice(0, 8)),
  ];
}

function event(entry) {
  if (entry.kind === "purge") return h("strong", `Purged by ${entry.by}`);
  if (entry.kind === "file") return `${capitalised(entry.file)} by ${entry.by}`;
  if (entry.kind === "decision") return [h("strong", `${ACTIONS[entry.action]} · ${entry.by}`), h("span.sub.quiet", placeOf(entry))];
  if (entry.type === "classified") return [CAUSES[entry.cause] ?? entry.cause, entry.review && h("span.sub", `With ${REVIEWS[entry.review]} ${entry.by}`)];
  return entry.type === "rejected" ? `Rejected (${entry.error_code})` : "Withdrawn";
}

function placeOf({ decision, part, segment, segment_name, undoes }) {
  const facts = [`Decision ${decision}`, part && `on act ${part}`, segment && `on ${segment_name ?? `segment ${segment}`}`, undoes && `takes back decision ${undoes}`];
  return facts.filter(Boolean).join(", ");
}
