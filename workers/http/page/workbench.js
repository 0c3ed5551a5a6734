// One document under review, with all its models, acts and articles. One of these at a time is in the editor.

import { badge, fill, h } from "./dom.js";
import { editor } from "./editor.js";
import { capitalised, chips } from "./format.js";
import { readingPane } from "./reading.js";
import { signedState, subjectsOf } from "./subjects.js";

/** `wanted` may name the `model`, `part` or `segment` to start on. `on.next()` and `on.reload(target)` tell the queue. */
export function workbench({ models, text }, wanted, on) {
  const subjects = models.flatMap(subjectsOf);
  const [state, head, body, foot] = [h("span"), h("div.models"), h("div.body"), h("div.foot")];
  const reading = readingPane(models[0].result, text, state);
  const element = h("div.workbench", reading.element, h("section.deciding", { "aria-label": "Labels" }, head, body, foot));
  const listed = () => subjects.filter((each) => !each.segment || each === current || each.draft.isBegun);
  let [current, editing] = [null, null];

  /** `how` is passed on to the editor. */
  function open(subject, how = {}) {
    const hadFocus = element.contains(document.activeElement);
    current = subject;
    reading.showAct(subject.part ? subject.piece : null);
    if (subject.segment) reading.goTo(subject.piece.start);
    const articles = subjects.filter((each) => subject.holds(each));
    editing = editor(subject, { ...how, articles, reading }, { ...on, open, saved: (label) => afterSaving(subject, how, label) });
    draw();
    fill(foot, editing.foot);
    const row = body.querySelector(".subject.current");
    body.scrollTop = 0;
    if (row && element.isConnected) body.scrollTop = row.getBoundingClientRect().top - body.getBoundingClientRect().top - 48;
    if (hadFocus) (row?.firstChild ?? reading.element.querySelector("h2")).focus();
  }

  function draw() {
    const rows = listed().filter((each) => each.item === current.item);
    const names = models.length > 1 ? h("div.tabs", models.map(tab)) : h("span.quiet", current.target.model);
    fill(state, documentBadge(models));
    fill(head, h("h2", "Labels"), names);
    fill(body, rows.length > 1 ? rows.map(row) : editing.body);
  }

  function tab(item) {
    const own = subjects.filter((each) => each.item === item);
    const onclick = () => open(own.find((each) => each.isOpen) ?? own[0]);
    const mark = signedState(item) && h("span", { role: "img", "aria-label": "signed" }, "✓");
    return h("button.plain", { type: "button", "aria-pressed": String(item === current.item), onclick }, item.result.model.name, mark);
  }

  function row(subject) {
    const isCurrent = subject === current;
    const { labels, review } = subject.standing();
    const name = subject.name ?? "The whole document";
    const title = subject.piece?.title ?? subject.piece?.heading;
    const signed = subject.piece ? review && !review.carried_over && review.state : signedState(subject.item);
    const mark = !isCurrent && subject.draft.isBegun ? badge("Unsaved", "warn") : signed && badge(capitalised(signed), "good");
    const opener = h("button.opener", { type: "button", "aria-expanded": String(isCurrent), onclick: () => isCurrent || open(subject) },
      h("span.row.apart", h("strong", name), mark),
      title && h("span.clamped", { lang: subject.item.result.document.language, dir: "auto" }, title));
    return h(isCurrent ? "div.subject.current" : "div.subject", opener, isCurrent ? editing.body : chips(labels));
  }

  /** She may have moved on while it was being saved, and then nothing moves under her. */
  function afterSaving(subject, { from }, label) {
    if (!element.isConnected) return;
    if (subject !== current) return body.contains(document.activeElement) || draw();
    const position = subjects.indexOf(subject);
    const inTurn = [...subjects.slice(position + 1), ...subjects.slice(0, position)];
    const following = from ?? inTurn.find((each) => each.isOpen && on.isWanted(each.target.model));
    open(following ?? subject, { isUnasked: true, label: from && label });
    if (!following) on.finished();
  }

  function step(by) {
    const rows = listed();
    const subject = rows[rows.indexOf(current) + by];
    if (subject) open(subject);
  }

  const ofModel = subjects.filter((each) => each.target.model === wanted.model);
  const named = ofModel.find((each) => each.part === wanted.part && each.segment === wanted.segment);
  const first = (named?.piece && named) || ofModel.find((each) => each.isOpen) || named;
  open(first ?? subjects.find((each) => each.isOpen) ?? subjects[0], { isUnasked: wanted.isUnasked });
  return {
    element,
    decision: () => editing.decision(),
    shortcuts: () => ({ ...editing.shortcuts, n: () => step(1), p: () => step(-1), c: reading.switchChanges }),
  };
}

/** Of a document's results, or of what holds for them now. */
export function documentBadge(all) {
  const results = all.filter((each) => each.review || !each.result?.error);
  if (!results.length) return badge("Rejected", "bad");
  const states = results.map(signedState);
  if (states.every(Boolean)) return badge(states.includes("corrected") ? "Corrected" : "Approved", "good");
  if (states.some(Boolean) || results.some((each) => each.parts.some((part) => part.review))) return badge("Partly reviewed");
  return results.some((each) => each.needs_review) ? badge("Needs review", "warn") : null;
}
