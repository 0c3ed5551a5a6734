// The backlog, subscriptions, dead letters and models.

import { get, mayEdit, post, session } from "./api.js";
import { badge, button, choice, field, fill, h, load, note, table, toast } from "./dom.js";
import { capitalised, count, fileName, link, moment, number, percent } from "./format.js";

const LETTERS = 20;
const STAGES = { prepare: "reading", ocr: "in OCR", infer: "scoring", publish: "publishing" };
const TONES = { promoted: "good", held: "warn", refused: "bad", failed: "bad" };

export function system(_, signal) {
  const [state, letters, models] = [h("div.stack"), h("div.stack"), h("div.stack")];
  let [offset, lastStatus] = [0, null];

  function showStatus(what) {
    return load(state, what, async () => {
      const before = lastStatus;
      lastStatus = null;
      const status = (lastStatus = await get("status"));
      if (before && before.dead_letters !== status.dead_letters) showLetters();
      if (JSON.stringify(before) !== JSON.stringify(status)) return backlog(status);
    });
  }

  function showLetters(move = 0) {
    offset += move;
    return load(letters, "Loading the dead letters", async () => {
      const page = await get("dead-letters", { offset, limit: LETTERS });
      if (!page.total) return h("p.quiet", "None. A document that no model can classify would show here, with the reason.");
      const paging = [offset > 0 && button("", "Newer", () => showLetters(-LETTERS)), offset + LETTERS < page.total && button("", "Older", () => showLetters(LETTERS))];
      return [deadLetters(page.dead_letters), h("div.row", h("span.quiet", "Mend or replace the file, or retry once the cause is gone."), paging)];
    });
  }

  showStatus("Loading the status");
  showLetters();
  load(models, "Loading the models", async () => (await get("models")).models.map((model, _, all) => modelCard(model, all)));
  const watching = setInterval(() => !document.hidden && showStatus(), 3000);
  signal.addEventListener("abort", () => clearInterval(watching));
  return h("div.page", h("h1", "System"), state, h("h2", "Dead letters"), letters, h("h2", "Models"), h("p", h("a", { href: "#retraining" }, "Retraining: see and publish what models have learnt from editors")), models);
}

function backlog(status) {
  const stages = Object.entries(status.by_stage).filter(([, size]) => size).map(([stage, size]) => `${number(size)} ${STAGES[stage] ?? stage}`);
  const tile = (name, value, remark) => h("div.card", h("dt", name), h("dd.figure", value), h("dd.quiet", remark));
  const seconds = Math.round(status.oldest_seconds);
  const subscriptions = Object.entries(status.subscriptions).map(([name, each]) => subscription(name, each, status.paused.subscriptions[name]));
  return [
    status.paused.intake && note("warn", `The intake has been paused since ${moment(status.paused.intake)}. Run lexstream resume to go on.`),
    status.held_withdrawals > 0 && note("warn", `${count(status.held_withdrawals, "document")} vanished at once. If that was meant, run lexstream confirm-withdrawals.`),
    Object.entries({ ...status.model_problems, ...status.stuck_causes }).map(([subject, cause]) => note("warn", `${subject}: ${cause}`)),
    h("dl.tiles",
      tile("Documents", number(status.documents.total), `${number(status.documents.classified)} classified`),
      tile("Backlog", number(status.unfinished), stages.join(", ") || "Nothing is waiting"),
      tile("Longest wait", seconds < 120 ? `${seconds} s` : `${number(Math.round(seconds / 60))} min`, "Of the unfinished documents"),
      tile("Rate", number(Math.round(60 * status.documents_per_second)), "Documents a minute"),
      tile("Dead letters", number(status.dead_letters), "Could not be classified")),
    subscriptions.length > 0 && [h("h2", "Subscriptions"), h("div.card.flush", table("Subscriptions", ["Name", "Unread", "State"], subscriptions))],
  ];
}

function subscription(name, { unread, behind, failure, set_aside, attention, transport }, paused) {
  let state = badge(transport === "digest" ? "Digests only" : "Delivering", "good");
  if (attention) state = badge(attention === "unread" ? "Nobody reads it" : "Falling behind", "warn");
  if (behind) state = [badge("Behind", "warn"), " It catches up from the store as it is read."];
  if (failure) state = [badge("Failing", "bad"), ` ${failure}`];
  if (unread === null) state = [badge("Unreachable", "bad"), " Check its broker."];
  if (paused) state = [badge("Paused", "warn"), ` Run lexstream resume --subscription ${name}`];
  if (set_aside) state = [state, " ", badge(`${number(set_aside)} set aside`, "warn"), ` Run lexstream refused retry ${name}`].flat();
  return [h("strong", name), unread === null ? "" : number(unread), state];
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
    session.role === "admin" && h("button", { type: "button", "aria-label": `Retry ${fileName(about.id)}`, onclick: () => retry(about) }, "Retry"),
  ];
  return h("div.card.flush", table("Dead letters", ["Document", "Reason", "When", h("span.unseen", "Action")], letters.map(row)));
}

function modelCard(model, all) {
  const labels = model.labels.reduce((sum, size) => sum + size, 0);
  const facts = [`Version ${model.version}`, model.family, count(labels, "label"), count(model.languages.length, "language")];
  return h("section.card.stack",
    h("div", h("h3", model.name, " ", model.is_routed ? badge("Serving", "good") : badge("Not routed")), h("p.quiet", facts.join(" · "))),
    model.runs.length ? table(`Retrainings of ${model.name}`, ["Retrained", "Verdict", "R-precision", "Why"], model.runs.map(run)) : h("p.quiet", "It has not been retrained, so there are no verdicts."),
    model.is_routed && mayEdit() && comparing(model, all));
}

function run({ finished, outcome, gate, reasons }) {
  const figures = gate && [`${gate.current.overall} → ${gate.candidate.overall}`, h("span.sub.quiet", `${gate.candidate.version}, on ${count(gate.held_out, "document")}`)];
  return [h("span.unbroken", moment(finished)), badge(capitalised(outcome), TONES[outcome]), figures, reasons.join(" ")];
}

function comparing(model, all) {
  const versions = model.versions.filter((version) => version !== model.version).toReversed().map((version) => `${model.name}@${version}`);
  const candidates = [...versions, ...all.map(({ name }) => name).filter((name) => name !== model.name)];
  if (!candidates.length) return null;
  const [candidate, answer] = [choice("candidate", candidates.map((name) => [name, name]), candidates[0]), h("div.stack")];
  const ask = () => post(`models/${encodeURIComponent(model.name)}/diff`, { candidate: candidate.value }).then(difference);
  const compare = () => load(fill(answer), "Classifying up to 200 stored documents with both", ask);
  return [h("div.row.ends", field("What would change with", candidate), button("", "Compare", compare)), answer];
}

export function difference(diff) {
  const lines = (texts) => texts.map((text) => h("p", text));
  const agreement = diff.agreement_before && ` Of ${count(diff.decided, "decision")} by editors, ${diff.agreement_before.same} agree with the present model and ${diff.agreement_after.same} with the other.`;
  const touched = diff.subscriptions.filter((each) => each.gained || each.lost || each.relabelled);
  return [
    h("p", { role: "status" }, h("strong", `${number(diff.changed)} of ${count(diff.documents, "result")} would change (${percent(diff.changed / diff.documents)}).`), agreement),
    diff.labels.length > 0 && table("Labels that gain and lose", ["Label", "Has", "Gains", "Loses"], diff.labels.slice(0, 10).map((each) => [each.label, each.before, each.gained, each.lost])),
    touched.length > 0 && table("Subscriptions touched", ["Subscription", "Gains", "Loses", "Relabelled"], touched.map((each) => [each.name, each.gained, each.lost, each.relabelled])),
    diff.examples.length > 0 && table("Examples", ["Example", diff.before, diff.after], diff.examples.slice(0, 5).map((each) => [h("span.clamped", each.title ?? fileName(each.id)), lines(each.before), lines(each.after)])),
  ];
}
