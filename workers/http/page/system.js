// The roles, the backlog, dead letters and models.

import { get, mayEdit, post, session } from "./api.js";
import { needsAttention } from "./delivery.js";
import { badge, button, choice, field, fill, h, load, note, table, toast } from "./dom.js";
import { count, duration, fileName, link, moment, number, percent } from "./format.js";
import { live } from "./live.js";
import { runsOf } from "./runs.js";

const LETTERS = 20;
const STAGES = { prepare: "reading", ocr: "in OCR", infer: "scoring", publish: "publishing" };

export function system(_, signal) {
  const [letters, models] = [deadLetterPages(signal), modelCards(signal)];
  let before;

  /** The two lists cost more to read, so they are asked for seldom, and at once when the status shows a change. */
  async function read() {
    const status = await get("status", {}, signal);
    const now = [status.dead_letters, JSON.stringify([status.models, status.model_problems])];
    if (before && before[0] !== now[0]) letters.refresh();
    if (before && before[1] !== now[1]) models.refresh();
    before = now;
    return status;
  }

  const state = live({ what: "the status", seconds: 3, read, draw: overview, signal });
  const retraining = h("p", h("a", { href: "#retraining" }, "Retraining: see and publish what models have learnt from editors"));
  return h("div.page", h("h1", "System"), state.element, h("h2", "Dead letters"), letters.element, h("h2", "Models"), retraining, models.element);
}

function overview(status) {
  const missing = status.notices.filter(({ subject }) => subject === "Missing");
  const others = status.notices.filter((notice) => !missing.includes(notice));
  return [
    missing.length > 0 && h("div.note.bad", h("strong", "Not everything is running"), missing.map(({ message }) => h("p", message))),
    others.map(({ subject, message }) => note("warn", h("p", h("strong", `${subject}: `), message.replaceAll("`", "")))),
    h("dl.tiles", tiles(status)),
    h("h2", "Roles"),
    h("dl.roles", Object.entries(status.roles).map(([name, state]) => h("div.card", h("dt", name), h("dd", roleBadge(state))))),
    session.role === "admin" && [h("h2", "Subscriptions"), subscriptionSummary(status)],
  ];
}

function tiles(status) {
  const tile = (name, value, remark) => h("div.card", h("dt", name), h("dd.figure", value), h("dd.quiet", remark));
  const stages = Object.entries(status.by_stage).filter(([, size]) => size).map(([stage, size]) => `${number(size)} ${STAGES[stage] ?? stage}`);
  const results = Object.entries(status.results);
  const isWatched = status.roles.producer.running > 0;
  const isWhole = !status.notices.length && !status.unfinished;
  const backlog = [...stages, !isWatched && "New documents are not counted", isWhole && "Nothing is waiting"];
  return [
    tile("Documents", number(status.documents.total), `${number(status.documents.classified)} classified`),
    tile("Backlog", isWatched || status.unfinished ? number(status.unfinished) : "Unknown", backlog.filter(Boolean).join(", ")),
    tile("Longest wait", isWatched || status.unfinished ? duration(status.oldest_seconds) : "Unknown", "Of the unfinished documents"),
    tile("Rate", number(Math.round(60 * status.documents_per_second)), "Documents a minute"),
    tile("Results published", number(results.reduce((sum, [, size]) => sum + size, 0)), results.map(([kind, size]) => `${number(size)} ${kind}`).join(", ")),
    tile("Dead letters", number(status.dead_letters), "Could not be classified"),
  ];
}

function roleBadge({ running, is_missing, troubles }) {
  if (!running) return is_missing ? badge("Missing", "bad") : badge("None, and no work");
  return troubles.length ? badge("Not ready", "warn") : badge(`${number(running)} running`, "good");
}

function subscriptionSummary(status) {
  const names = Object.keys(status.subscriptions);
  const unwell = names.filter((name) => needsAttention(status, name)).length;
  const attention = h("a", { href: link("subscriptions", { show: "attention" }), "data-focus": "attention" }, `${number(unwell)} to look at`);
  return h("p.row", h("a", { href: link("subscriptions"), "data-focus": "all" }, count(names.length, "subscription")), unwell > 0 && ["·", attention]);
}

function deadLetterPages(signal) {
  let offset = 0;

  async function read() {
    const asked = offset;
    const page = await get("dead-letters", { offset: asked, limit: LETTERS }, signal);
    if (page.dead_letters.length || !asked) return { ...page, start: asked };
    offset = 0; // the page that was shown has emptied
    return read();
  }

  function turnTo(start) {
    offset = start;
    letters.refresh();
  }

  function draw({ dead_letters, total, start }) {
    if (!total) return h("p.quiet", "None. A document that no model can classify would show here, with the reason.");
    const paging = [start > 0 && button("", "Newer", () => turnTo(start - LETTERS)), start + LETTERS < total && button("", "Older", () => turnTo(start + LETTERS))];
    return [deadLetters(dead_letters), h("div.row", h("span.quiet", "Mend or replace the file, or retry once the cause is gone."), paging)];
  }

  const letters = live({ what: "the dead letters", seconds: 10, read, draw, signal });
  return letters;
}

function modelCards(signal) {
  const cards = new Map(); // a card is kept, with its comparison, for as long as its model stays the same

  function draw({ models, problems }) {
    const card = (model) => {
      const key = JSON.stringify([model, models.map(({ name, version }) => [name, version])]);
      if (!cards.has(key)) cards.set(key, modelCard(model, models));
      return cards.get(key);
    };
    const damaged = ([name, problem]) => h("section.card.stack", h("h3", name, " ", badge("Does not open", "bad")), h("p", problem));
    return [Object.entries(problems).map(damaged), models.map(card)];
  }

  return live({ what: "the models", seconds: 15, read: () => get("models", {}, signal), draw, signal });
}

function deadLetters(letters) {
  const retry = ({ id }) =>
    post("dead-letters/retry", { documents: [id] }).then(
      () => toast(`${fileName(id)} is queued again. It leaves this list if it succeeds.`),
      (error) => toast(error.message),
    );
  const row = ({ document: about, error, at }) => [
    h("a", { href: link("history", { document: about.id }), title: about.id }, fileName(about.id)),
    [badge(error.code, "bad"), ` ${error.message}`],
    h("span.unbroken", moment(at)),
    session.role === "admin" && h("button", { type: "button", "aria-label": `Retry ${fileName(about.id)}`, "data-focus": about.id, onclick: () => retry(about) }, "Retry"),
  ];
  return h("div.card.flush", table("Dead letters", ["Document", "Reason", "When", h("span.unseen", "Action")], letters.map(row), { stacks: true }));
}

function modelCard(model, all) {
  const labels = model.labels.reduce((sum, size) => sum + size, 0);
  const facts = [`Version ${model.version}`, model.family, count(labels, "label"), count(model.languages.length, "language")];
  return h("section.card.stack",
    h("div", h("h3", model.name, " ", model.is_routed ? badge("Serving", "good") : badge("Not routed")), h("p.quiet", facts.join(" · "))),
    model.runs.length ? runsOf(model) : h("p.quiet", "It has not been retrained, so there are no verdicts."),
    model.is_routed && mayEdit() && comparing(model, all));
}

function comparing(model, all) {
  const versions = model.versions.filter((version) => version !== model.version).toReversed().map((version) => `${model.name}@${version}`);
  const candidates = [...versions, ...all.map(({ name }) => name).filter((name) => name !== model.name)];
  if (!candidates.length) return null;
  const [candidate, answer] = [choice("candidate", candidates.map((name) => [name, name]), candidates[0]), h("div.stack")];
  const ask = () => post(`models/${encodeURIComponent(model.name)}/diff`, { candidate: candidate.value }, null).then(difference); // it may take minutes
  const compare = () => load(fill(answer), "Classifying a sample of the stored documents with both", ask);
  return [h("div.row.ends", field("What would change with", candidate), button("", "Compare", compare)), answer];
}

export function difference(diff) {
  const side = (heading, texts) => [h("strong.stacked", heading), texts.map((text) => h("p", text))];
  const agreement = diff.agreement_before && ` Of ${count(diff.decided, "decision")} by editors, ${diff.agreement_before.same} agree with the present model and ${diff.agreement_after.same} with the other.`;
  const touched = diff.subscriptions.filter((each) => each.gained || each.lost || each.relabelled);
  const scope = diff.sampled_from ? `This is a sample of the ${count(diff.sampled_from, "stored document")}, so every count here is of the sample.` : "All stored documents that the model gets were compared.";
  return [
    h("p", { role: "status" }, h("strong", `${number(diff.changed)} of ${count(diff.documents, "result")} would change (${percent(diff.changed / diff.documents)}).`), agreement),
    h("p.quiet", `${diff.before} against ${diff.after}. ${scope}`),
    diff.labels.length > 0 && table("Labels that gain and lose", ["Label", "Has", "Gains", "Loses"], diff.labels.slice(0, 10).map((each) => [each.label, each.before, each.gained, each.lost])),
    touched.length > 0 && table("Subscriptions touched", ["Subscription", "Gains", "Loses", "Relabelled"], touched.map((each) => [each.name, each.gained, each.lost, each.relabelled])),
    diff.examples.length > 0 && table("Examples", ["Example", "Now", "With the other"], diff.examples.slice(0, 5).map((each) => [h("span.clamped", each.title ?? fileName(each.id)), side("Now", each.before), side("With the other", each.after)]), { stacks: true }),
  ];
}
