// How a subscription is worded: what it takes, how its delivery stands, and its digest.

import { get, routedModels } from "./api.js";
import { badge, button, fill, h } from "./dom.js";
import { count, duration, labelName, languageName, moment, number, percent } from "./format.js";

const ENTRIES = 20;
const DIRECTORY = "eu-directory"; // a bare code that several models have is its own

export const TRANSPORTS = { stream: "Redis stream", webhook: "Webhook", digest: "Digests only", kombu: "Broker queue" };
export const TICKED = {
  changes: ["Kinds of change", { first: "New act", amendment: "Amendment", repeal: "Repeal", translation: "Translation", copy: "Copy", older: "Older version" }],
  types: ["Results", { classified: "Classified", rejected: "Rejected", withdrawn: "Withdrawn" }],
  causes: ["Causes", { new: "New file", changed: "Changed file", backfill: "Backfill", reclassified: "Reclassified", corrected: "Corrected" }],
};

export const pathOf = (name, rest = "") => `subscriptions/${encodeURIComponent(name)}${rest}`;

/** Resolves to a function that names a filter's label. Where the names cannot be had, it gives the ids. */
export async function labelNames() {
  const models = await routedModels().catch(() => []);
  const pages = await Promise.all(models.map(({ name }) => get(`models/${encodeURIComponent(name)}/labels`).catch(() => ({ labels: [] }))));
  const names = new Map(pages.flatMap((page) => page.labels).map((label) => [`${label.model}:${label.id}`, labelName(label)]));
  return (id, filter) => {
    const owners = filter.models.length ? filter.models.map((model) => model.split("@")[0]) : [DIRECTORY, ...models.map(({ name }) => name)];
    return names.get(id) ?? owners.map((owner) => names.get(`${owner}:${id}`)).find(Boolean) ?? id;
  };
}

/** Pairs of a condition's name and its values. */
export function conditions({ filter, citations, unmatched }, nameOf) {
  if (!filter) return [["Takes", unmatched ? "What no filter takes" : "Every result"]];
  const found = [
    ["Labels", filter.labels.map((id) => nameOf(id, filter))],
    ["Acts", citations],
    ...Object.entries(TICKED).map(([key, [title, words]]) => [title, filter[key].map((value) => words[value])]),
    ["Jurisdictions", filter.jurisdictions],
    ["Languages", filter.languages.map(languageName)],
    ["Models", filter.models],
    ["Least score", filter.min_score === null ? [] : [percent(filter.min_score)]],
    ["Needs review", filter.needs_review === null ? [] : [filter.needs_review ? "Yes" : "No"]],
  ];
  return found.filter(([, values]) => values.length).map(([title, values]) => [title, values.join(", ")]);
}

/** What is wrong with a subscription's delivery, each as a heading, a tone and a remark. */
function troubles(status, name) {
  const { transport, unread, behind, failure, set_aside, attention, oldest_unread_seconds } = status.subscriptions[name];
  const paused = status.paused.subscriptions[name];
  const waited = `The oldest result has waited ${duration(oldest_unread_seconds)}.`;
  const found = [
    paused && ["Paused", "warn", `Since ${moment(paused)}.`],
    unread === null && ["Unreachable", "bad", "Check its broker."],
    failure && ["Failing", "bad", failure],
    transport === "webhook" && status.roles.beat.is_missing && ["Not posted", "bad", "No beat is running."],
    attention && [attention === "unread" ? "Nobody reads it" : "Falling behind", "warn", waited],
    behind && !paused && ["Behind", "warn", "More results wait in the store."],
    set_aside && [`${number(set_aside)} set aside`, "warn", "The endpoint refused them."],
  ];
  return found.filter(Boolean);
}

export const needsAttention = (status, name) => Boolean(status?.subscriptions[name]) && troubles(status, name).length > 0;

/** `status` is null where it could not be read. */
export function deliveryState(status, name) {
  const state = status?.subscriptions[name];
  if (!state) return badge("Unknown");
  const found = troubles(status, name).map(([heading, tone, remark]) => h("p", badge(heading, tone), " ", remark));
  if (state.transport === "digest") return found.length ? found : badge("No queue");
  const unread = state.unread !== null && h("span.sub.quiet", `${number(state.unread)} unread, of at most ${number(state.cap)}`);
  return [found.length ? found : badge(state.unread ? "Results wait" : "Up to date", "good"), unread];
}

export function digestEntries({ entries, since }) {
  const list = h("ul.entries");
  const more = button("", "Show more", showMore);
  function showMore() {
    fill(list, entries.slice(0, list.children.length + ENTRIES).map(entry));
    more.hidden = list.children.length === entries.length;
  }
  showMore();
  return [h("p", { role: "status" }, h("strong", count(entries.length, "act")), ` since ${moment(since)}`), list, h("div", more)];
}

function entry({ citation, title, url, at, happened, segments, matched, signed }) {
  const heading = citation ?? title ?? "Untitled";
  const changed = segments.map(({ kind, number, change }) => [kind, number, change].filter(Boolean).join(" "));
  return h("li",
    h("p", h("strong", url ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, heading) : heading), " ", signed && badge("Signed", "good")),
    citation && title && h("p.clamped", title),
    h("p", happened.join(" "), h("span.quiet", ` ${moment(at)}`)),
    changed.length > 0 && h("p", `Changed: ${changed.join(", ")}`),
    matched.map(({ text }) => h("p.quiet", text)));
}
