// The list of a document's labels, and the box that searches a model's.

import { get } from "./api.js";
import { badge, button, debounced, field, fill, h, note } from "./dom.js";
import { isWithin } from "./drafts.js";
import { labelName, number, percent } from "./format.js";

let lastBox = 0;

export const above = (label) => label.path.length > 1 && h("span.above", (label.names ?? label.path).slice(0, -1).join(" › "));

/** Marks a label's evidence in `view`, with the articles that have the label and their own evidence for it. */
export function showEvidence(view, result, label, to) {
  const carried = (segment) => segment.labels.filter((own) => label && isWithin(own, label));
  const segments = (result.segments ?? []).filter((each) => carried(each).length > 0);
  const inArticles = segments.flatMap(carried).flatMap((own) => own.evidence);
  const evidence = label?.evidence ?? [];
  const isNew = (passage) => !evidence.some((each) => each.start < passage.end && passage.start < each.end);
  view?.mark([...evidence, ...inArticles.filter(isNew)], segments, to);
}

/** `choose(label, passage)` is called on a click. Each row has `label`, and may have `change`, `action`, `key` and `more`. */
export function labelList(rows, chosen, choose, hasScores = true) {
  function row({ label, change, action, key, more }) {
    const isChosen = label.id === chosen?.id;
    const state = change ? badge(change, change === "Added" ? "good" : "bad") : hasScores && h("span.score", percent(label.score));
    const name = h("span.name", above(label), h("strong", labelName(label)));
    const head = h("button.choose", { type: "button", "aria-pressed": String(isChosen), "data-focus": label.id, onclick: () => choose(label, 0) }, key && h("kbd", { "aria-hidden": "true" }, key), name, state);
    const classes = `${isChosen ? ".chosen" : ""}${change === "Removed" ? ".removed" : ""}`;
    return h(`li${classes}`, h("div.head", head, action), isChosen && !change && passages(label, choose), more);
  }
  return rows.length ? h("ul.labels", rows.map(row)) : h("p.quiet", "No label.");
}

function passages(label, choose) {
  if (!label.evidence?.length) return h("p.evidence.quiet", "No passage is marked for this label.");
  const jump = (passage, position) => {
    const repeats = label.evidence.slice(0, position).filter((each) => each.location === passage.location).length;
    const place = passage.location ? `${passage.location}${repeats ? ` (${repeats + 1})` : ""}` : `passage ${position + 1}`;
    const element = button(".link", place, () => choose(label, position));
    element.dataset.focus = `passage ${position}`;
    return Object.assign(element, { title: passage.text });
  };
  return h("p.evidence", h("span.quiet", "Evidence"), label.evidence.map(jump));
}

/** Redraws `element`, and gives the focus back to whatever has the same `data-focus`. */
export function redraw(element, ...content) {
  const hadFocus = element.contains(document.activeElement);
  const key = document.activeElement?.dataset.focus;
  fill(element, content);
  if (!hadFocus) return;
  const focusable = [...element.querySelectorAll("[data-focus]")];
  (focusable.find((each) => each.dataset.focus === key) ?? element.querySelector("[aria-pressed=true]"))?.focus();
}

export function warningsOf(result) {
  const errors = result.error ? [note("bad", `It was rejected. ${result.error.message}`)] : [];
  return [...errors, ...result.warnings.map((warning) => note("warn", warning.message))];
}

/** A combobox. `models()` gives the names of the models to search, and `pick` gets the label that is chosen. */
export function labelSearch({ title, models, language, namesLanguage, pick, value }) {
  const id = `labels-${++lastBox}`;
  const list = h("ul", { id, role: "listbox", "aria-label": "Matching labels", onmousedown: (event) => event.preventDefault() });
  const remark = h("p.quiet", { role: "status" });
  const unpicked = h("span.unpicked", { role: "status" });
  const popup = h("div.popup", { hidden: true }, list, remark);
  const input = h("input", {
    type: "text",
    value,
    role: "combobox",
    placeholder: "Name, synonym or code",
    autocomplete: "off",
    maxlength: 500,
    "aria-autocomplete": "list",
    "aria-controls": id,
    "aria-expanded": "false",
    oninput: debounced(search, 80),
    onkeydown: keyDown,
    onfocus: () => (isTyped ? search() : null),
    onblur: () => open(false),
  });
  let [found, active, searched, isTyped] = [[], 0, null, false];
  input.addEventListener("input", () => (isTyped = input.value.trim() !== ""));

  async function search() {
    const q = input.value.trim();
    let message = "";
    if (q === searched && !popup.hidden) return;
    try {
      const ask = (model) => get(`models/${encodeURIComponent(model)}/labels`, { q, language, label_language: namesLanguage, limit: 20 });
      const pages = q ? await Promise.all((await models()).map(ask)) : [];
      if (q !== input.value.trim()) return;
      found = pages.flatMap((page) => page.labels.map((label) => ({ ...label, isAmongModels: pages.length > 1 })));
      const rest = pages.reduce((sum, page) => sum + page.total, 0) - found.length;
      if (rest) message = `${number(rest)} more. Type on to narrow them.`;
      if (!found.length) message = "No label matches. Try fewer letters, or another word.";
    } catch (error) {
      if (q !== input.value.trim()) return;
      [found, message] = [[], error.message];
    }
    [active, searched] = [0, q];
    fill(remark, message);
    draw();
    open(Boolean(q) && document.activeElement === input);
  }

  function draw() {
    const option = (label, position) =>
      h(
        "li",
        { id: `${id}-${position}`, role: "option", "aria-selected": String(position === active), onclick: () => take(label) },
        h("strong", labelName(label)),
        label.synonym && h("span.quiet", ` · ${label.synonym}`),
        label.isAmongModels && h("span.quiet", ` · ${label.model}`),
        above(label),
      );
    fill(list, found.map(option)).hidden = !found.length;
  }

  function open(isOpen) {
    popup.hidden = !isOpen;
    fill(unpicked, !isOpen && isTyped && "Not applied: pick one");
    input.ariaExpanded = String(isOpen);
    const current = isOpen && list.children[active];
    if (current) input.setAttribute("aria-activedescendant", current.id);
    else input.removeAttribute("aria-activedescendant");
    if (current) current.scrollIntoView({ block: "nearest" });
  }

  function take(label) {
    [input.value, searched, isTyped] = ["", null, false];
    open(false);
    pick(label, input);
  }

  async function keyDown(event) {
    if (event.key === "Escape" && !popup.hidden) {
      event.stopPropagation();
      open(false);
    } else if (event.key === "Enter" && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      await search(); // a quick typist is ahead of the list
      if (found[active] && searched && searched === input.value.trim()) take(found[active]);
    } else if (["ArrowDown", "ArrowUp"].includes(event.key) && found.length) {
      event.preventDefault();
      active = (active + found.length + (event.key === "ArrowDown" ? 1 : -1)) % found.length;
      draw();
      open(true);
    }
  }

  return { element: h("div.search", field(title, input), unpicked, popup), input };
}
