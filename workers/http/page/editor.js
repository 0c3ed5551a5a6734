// One document under review: its text beside its labels, and the decision on them.

import { get, mayEdit, post, signature } from "./api.js";
import { button, empty, failure, field, fill, h, note } from "./dom.js";
import { capitalised, chips, factsOf, fileName, labelName, link, moment, percent, stateOf, titleOf } from "./format.js";
import { above, labelList, labelSearch, redraw, showEvidence, warningsOf } from "./labels.js";
import { textView } from "./text.js";

// Unsaved work by document. It outlasts a move to another document or screen, and a conflict.
const drafts = new Map();
const blankDraft = () => ({ added: [], removed: [], reason: "" });
const isBegun = (draft) => draft.added.length + draft.removed.length > 0 || draft.reason.trim() !== "";
addEventListener("beforeunload", (event) => [...drafts.values()].some(isBegun) && event.preventDefault());

/** `on.decided(target, receipt)`, `on.undone(target)`, `on.next()` and `on.reload()` tell the queue. */
export function editor(target, item, on) {
  const key = JSON.stringify(target);
  const draft = drafts.get(key) ?? drafts.set(key, blankDraft()).get(key);
  const about = item.result.document;
  const view = item.text && textView(item.text, about);
  const [standing, list, suggested, outcome, actions, state] = ["div.stack", "div", "div", "div", "div.row", "span"].map((spec) => h(spec));
  const search = labelSearch({ title: "Add a label", models: () => [target.model], language: about.language, pick: pickedInSearch });
  const reason = h("textarea", { rows: 2, maxlength: 2000, value: draft.reason, oninput: () => (draft.reason = reason.value) });
  let [chosen, isSending] = [item.labels[0], false];

  const has = (labels, label) => labels.some((each) => each.id === label.id);
  const added = () => draft.added.filter((label) => !has(item.labels, label));
  const kept = () => [...item.labels.filter((label) => !has(draft.removed, label)), ...added()];
  const isChanged = () => added().length > 0 || item.labels.some((label) => has(draft.removed, label));
  const isWithin = (label, outer) => outer.path.every((step, depth) => label.path[depth] === step);

  function choose(label, passage = 0) {
    chosen = label;
    showEvidence(view, item.result, label, passage);
    draw();
  }

  function drop(label) {
    if (has(item.labels, label)) draft.removed.push(label);
    draft.added = draft.added.filter((each) => each.id !== label.id);
  }

  /** It takes the place of any label above or below it, since a label stands for its whole path. */
  function add(label) {
    kept().filter((each) => isWithin(each, label) || isWithin(label, each)).forEach(drop);
    draft.removed = draft.removed.filter((each) => each.id !== label.id);
    draft.added.push(label);
    choose(item.labels.find((each) => each.id === label.id) ?? label, null);
  }

  function pickedInSearch(label, input) {
    add(label);
    input.blur(); // so that the shortcuts work again
  }

  function toggle(label) {
    if (!label || !mayEdit()) return;
    if (!has(kept(), label)) return add(label);
    drop(label);
    choose(has(item.labels, label) ? label : kept()[0], null);
  }

  function row(label, position, all) {
    const isKept = has(kept(), label);
    const attributes = { type: "button", "aria-label": `${isKept ? "Remove" : "Keep"} ${labelName(label)}`, "data-focus": `toggle ${label.id}` };
    const action = mayEdit() && h("button.plain.toggle", { ...attributes, title: isKept ? "Remove" : "Keep", onclick: () => toggle(label) }, isKept ? "×" : "Keep");
    return { label, action, key: all.length > 1 && position < 9 && position + 1, change: !isKept ? "Removed" : !has(item.labels, label) && "Added" };
  }

  function suggestions() {
    const open = item.result.ranking.flat().filter((each) => each.score >= 0.05 && !has(item.labels, each) && !kept().some((label) => isWithin(label, each)));
    const deepest = open.filter((each) => !open.some((other) => other !== each && isWithin(other, each) && other.score > each.score / 2));
    const offer = (label) =>
      h("li", h("button.choose", { type: "button", "aria-label": `Add ${labelName(label)}`, disabled: !mayEdit(), onclick: () => add(label) },
        h("span.plus", { "aria-hidden": "true" }, "+"), h("span.name", above(label), labelName(label)), h("span.score", percent(label.score))));
    const best = deepest.sort((a, b) => b.score - a.score).slice(0, 4);
    return best.length > 0 && [h("h3", "Also considered"), h("ul.offers", best.map(offer))];
  }

  function draw() {
    const { review, result } = item;
    const earlier = !review && result.earlier_review;
    fill(state, stateOf({ ...result, review }));
    fill(
      standing,
      review && note("good", h("p", `${capitalised(review.state)} by ${review.by}, ${moment(review.at)}.`), review.reason && h("p.said", review.reason), mayEdit() && button("", "Undo", undo, "u")),
      earlier && note("warn", h("p", `The text has changed since ${earlier.by} ${earlier.state} these labels:`), chips(earlier.labels)),
      warningsOf(result),
    );
    redraw(list, labelList([...item.labels, ...added()].map(row), chosen, choose, review?.state !== "corrected"));
    fill(suggested, suggestions());
    const save = mayEdit() && button(".primary", isChanged() ? "Save correction" : "Approve", submit, "a");
    if (save) save.dataset.focus = "save";
    redraw(actions, save, button("", "Next", on.next, "j"));
  }

  async function decide(decision, then) {
    if (isSending || !mayEdit()) return;
    isSending = true;
    try {
      const receipt = await post("decisions", { ...target, ...decision, seen: item.revision, by: signature() });
      fill(outcome);
      then(receipt);
    } catch (error) {
      if (error.status === 409) await showConflict(error);
      else fill(outcome, failure(error));
    } finally {
      isSending = false;
    }
  }

  async function showConflict(error) {
    const now = await get("review", target).catch(() => null);
    const isSameText = now?.result.document.sha256 === about.sha256;
    const advice = isSameText ? "The labels now show that, with your changes and reason kept. Save again to overrule it." : "Your changes and reason are kept.";
    fill(outcome, note("bad", h("p", h("strong", "Not saved. "), error.message), h("p", advice), !isSameText && button("", "Load the new text", on.reload)));
    if (isSameText) item = now;
    choose(kept()[0], null);
  }

  function submit() {
    const change = isChanged() ? { action: "correct", labels: kept().map((label) => label.id) } : { action: "approve" };
    return decide({ ...change, reason: draft.reason }, (receipt) => {
      Object.assign(draft, blankDraft());
      Object.assign(item, receipt);
      reason.value = "";
      draw();
      on.decided(target, receipt);
    });
  }

  const undo = () => decide({ action: "undo", reason: draft.reason }, () => on.undone(target));
  const form = mayEdit() ? field("Reason (optional)", reason) : h("p.quiet", "Your role may read, but not decide.");
  const facts = [factsOf(about), about.title && fileName(about.id)].filter(Boolean).join(" · ");
  const element = h(
    "div.workbench",
    h("section.reading", { "aria-label": "Document" },
      h("header", h("h2", { lang: about.language, dir: "auto", tabindex: -1 }, titleOf(about)), h("p.facts", state, h("span.quiet", facts), h("a", { href: link("history", { document: about.id }) }, "History"))),
      view?.element ?? empty("The text cannot be read.", "You can still give the document labels.")),
    h("section.deciding", { "aria-label": "Labels" },
      h("div.body", h("h2", "Labels ", h("span.quiet", target.model)), standing, list, mayEdit() && search.element, suggested),
      h("div.foot", outcome, form, actions)),
  );
  choose(chosen, null);
  return {
    element,
    submit,
    undo,
    hasDecision: () => Boolean(item.review),
    chooseNumber: (position) => [...item.labels, ...added()].slice(position, position + 1).forEach((label) => choose(label)),
    toggleChosen: () => toggle(chosen),
    focusSearch: () => search.input.focus(),
    focusReason: () => reason.focus(),
  };
}
