// The labels of one subject, and the decision on them. It signs what it shows, whatever has happened since.

import { get, mayEdit } from "./api.js";
import { articlesOf, articlesWith } from "./articles.js";
import { decide, isOwn, undo } from "./decisions.js";
import { button, failure, field, fill, h, note, toast } from "./dom.js";
import { isAmong, isWithin } from "./drafts.js";
import { capitalised, chips, count, labelName, moment, percent } from "./format.js";
import { above, labelList, labelSearch, redraw, showEvidence, warningsOf } from "./labels.js";

const READING_MILLISECONDS = 800;

/**
 * `how.isUnasked` says that the page brought the subject up by itself, and `how.label` is chosen at first.
 * `on` has `saved(label)`, `open(subject, how)`, `next()` and `reload(target)`.
 */
export function editor(subject, how, on) {
  const { draft, item, target } = subject;
  const { articles, reading } = how;
  const { result } = item;
  const { labels, review, revision } = subject.standing();
  const earlier = !subject.piece && item.earlier_review;
  const [list, suggested, outcome, summary, actions] = ["div", "div", "div", "p.quiet.summary", "div.row"].map((spec) => h(spec));
  const namesLanguage = result.options?.label_language?.replace("document", result.document.language ?? "en");
  const search = labelSearch({ title: "Add a label", models: () => [target.model], language: result.document.language, namesLanguage, pick: add });
  const reason = h("textarea", { rows: 1, maxlength: 2000, value: draft.reason, oninput: () => edit(() => draft.change({ reason: reason.value })) });
  let chosen = (how.label && labels.find((each) => isWithin(each, how.label) || isWithin(how.label, each))) || labels[0];
  let [isSending, overruled] = [false, null];
  let unseenSince = how.isUnasked ? performance.now() : -Infinity;

  const all = () => [...labels, ...draft.newAmong(labels)];
  const kept = () => draft.appliedTo(labels);
  const isChanged = () => all().length > labels.length || kept().length < labels.length;
  const isSigned = () => review && isOwn(review) && !review.carried_over && !isChanged() && !draft.reason.trim() && !overruled;
  const decision = () => review && { subject, review, labels };

  function choose(label, passage = null) {
    chosen = label;
    if (passage !== null) reading.showText();
    showEvidence(reading.view, { segments: articles.map((each) => ({ ...each.piece, ...each.standing() })) }, label, passage);
    draw();
  }

  function edit(change) {
    if (isSending || !mayEdit()) return;
    unseenSince = -Infinity;
    change();
    draw();
  }

  function add(label) {
    edit(() => {
      draft.add(label, labels);
      choose(all().find((each) => each.id === label.id));
    });
  }

  function toggle(label) {
    if (!isAmong(kept(), label)) return add(label);
    edit(() => {
      draft.remove(label, labels);
      choose(isAmong(labels, label) ? label : kept()[0]);
    });
  }

  /** A label that is out of view is only brought into it. */
  function toggleChosen() {
    const head = list.querySelector(".chosen .head");
    if (head && isInView(head)) toggle(chosen);
    else reveal();
  }

  const reveal = () => list.querySelector(".chosen .head")?.scrollIntoView({ block: "nearest" });

  function takeEarlier() {
    const removed = labels.filter((label) => !isAmong(earlier.labels, label)).map((label) => label.id);
    edit(() => draft.change({ added: earlier.labels.filter((label) => !isAmong(labels, label)), removed }));
  }

  function row(label, position, rows) {
    const isKept = isAmong(kept(), label);
    const verb = isKept ? "Remove" : "Keep";
    const attributes = { type: "button", title: verb, "aria-label": `${verb} ${labelName(label)}`, "data-focus": `toggle ${label.id}`, onclick: () => toggle(label) };
    return {
      label,
      action: mayEdit() && h("button.plain.toggle", attributes, isKept ? "×" : "Keep"),
      key: rows.length > 1 && position < 9 && position + 1,
      change: !isKept ? "Removed" : !isAmong(labels, label) && "Added",
      more: label.id === chosen?.id && articlesWith(label, articles, { isKept, reading, open: openArticle }),
    };
  }

  const openArticle = (article, label) => on.open(article, { from: subject, label });

  function suggestions() {
    const ranking = subject.piece ? [] : result.ranking.flat().filter((each) => each.score >= 0.05); // it speaks of the whole
    const open = ranking.filter((each) => !isAmong(labels, each) && !kept().some((label) => isWithin(label, each)));
    const deepest = open.filter((each) => !open.some((other) => other !== each && isWithin(other, each) && other.score > each.score / 2));
    const offer = (label) =>
      h("li", h("button.choose", { type: "button", "aria-label": `Add ${labelName(label)}`, disabled: !mayEdit(), onclick: () => add(label) },
        h("span.plus", { "aria-hidden": "true" }, "+"), h("span.name", above(label), labelName(label)), h("span.score", percent(label.score))));
    const best = deepest.sort((a, b) => b.score - a.score).slice(0, 4);
    return best.length > 0 && [h("h3", "Also considered"), h("ul.offers", best.map(offer))];
  }

  function pastDecisions() {
    const undoing = mayEdit() && review && button("", "Undo", () => undo(decision()));
    const taking = mayEdit() && earlier && button("", "Take these labels", takeEarlier, "e");
    const signed = review && `${capitalised(review.state)} by ${review.by}, ${moment(review.at)}${review.carried_over ? ", on an earlier text" : ""}.`;
    if (earlier) {
      const effect = review && h("p", "Those additions and removals are already made below.");
      const told = `The text has changed since ${earlier.by} ${earlier.state} these labels, ${moment(earlier.at)}:`;
      return note("warn", h("p", told), chips(earlier.labels), earlier.reason && h("p.said", earlier.reason), effect, h("div.row", taking, undoing));
    }
    return review && note(review.carried_over ? "warn" : "good", h("p", signed), review.reason && h("p.said", review.reason), undoing);
  }

  function draw() {
    redraw(list, labelList(all().map(row), chosen, choose, review?.state !== "corrected"));
    fill(suggested, suggestions());
    reason.readOnly = search.input.readOnly = isSending;
    const emptied = isChanged() && !kept().length && articles.length > 0 && " Its articles lose their labels too.";
    fill(summary, mayEdit() && [`Signs ${count(kept().length, "label")} of ${target.model} for ${subject.name ?? "the document"}.`, emptied]);
    const verb = overruled ? "Overrule with mine" : isChanged() ? "Save correction" : "Approve";
    const save = mayEdit() && button(".primary", isSending ? "Saving…" : verb, submit, "a");
    if (save) Object.assign(save, { disabled: Boolean(isSigned()) }).dataset.focus = "save";
    redraw(actions, save, how.from ? button("", "Back", () => on.open(how.from, { label: how.label })) : button("", "Next", on.next, "j"));
  }

  /** Why the labels cannot be signed at this moment. A press that comes too soon starts the wait anew. */
  function objection() {
    const typed = search.input.value.trim();
    if (typed) {
      search.input.focus();
      return `“${typed}” is typed, but not added. Pick a label from the list, or empty the box.`;
    }
    if (performance.now() - unseenSince > READING_MILLISECONDS) return null;
    unseenSince = performance.now();
    return "This has only just appeared. Look at it, then press again.";
  }

  async function submit() {
    if (isSending || !mayEdit() || isSigned()) return;
    const refusal = objection();
    if (refusal) return fill(outcome, overruled?.note, note("warn", h("p", { role: "alert" }, "Not saved. ", refusal)));
    const change = isChanged() ? { action: "correct", labels: kept().map((label) => label.id) } : { action: "approve" };
    isSending = true;
    fill(outcome);
    draw();
    const error = await decide(subject, { ...change, reason: draft.reason, seen: revision, overrules: overruled?.revision }).then(() => null, (error) => error);
    if (!error) return on.saved(how.label);
    if (!outcome.isConnected) return toast(`Not saved: ${subject.description}. ${error.message}`, button(".link", "Open it", () => on.reload(target)));
    fill(outcome, error.status === 409 ? await conflict(error) : [overruled?.note, failure(error)]);
    isSending = false;
    draw();
  }

  /** Her labels stay as they are. She may overrule a colleague's decision, but not a new text or model. */
  async function conflict(error) {
    const now = await get("review", { document: target.document, model: target.model }).catch(() => null);
    const basis = (each) => JSON.stringify([each.result.document.sha256, each.result.model, each.model_labels.map((label) => label.id)]);
    const theirs = now && basis(now) === basis(item) && subject.standing(now);
    const content = theirs
      ? [h("p", "It now has:"), chips(theirs.labels), button("", "Make my changes to these", () => on.reload(target))]
      : [h("p", "Your changes and reason are kept."), button("", "Load it again", () => on.reload(target))];
    const told = note("bad", h("p", h("strong", "Not saved. "), error.message), content);
    overruled = theirs ? { revision: theirs.revision, note: told } : null;
    unseenSince = performance.now();
    return told;
  }

  const shortcuts = { a: submit, x: toggleChosen, l: () => search.input.focus(), r: () => reason.focus(), e: earlier && takeEarlier };
  for (let digit = 1; digit <= 9; digit++) {
    shortcuts[digit] = () => {
      if (digit > all().length) return;
      choose(all()[digit - 1], 0);
      reveal();
    };
  }
  choose(chosen, subject.segment && chosen?.evidence.length ? 0 : null);
  const form = mayEdit() ? field("Reason (optional)", reason) : h("p.quiet", "Your role may read, but not decide.");
  return {
    body: h("div.editing", pastDecisions(), warningsOf(result), list, mayEdit() && search.element, suggested, articlesOf(articles, openArticle)),
    foot: [outcome, form, summary, actions],
    shortcuts,
    decision,
  };
}

function isInView(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(left + width / 2, top + height / 2));
}
