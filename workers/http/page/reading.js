// The reading side of a document: its title, and its changes, text or timeline.

import { changes, timeline } from "./changes.js";
import { button, choice, empty, field, h } from "./dom.js";
import { factsOf, fileName, link, titleOf } from "./format.js";
import { pieceName } from "./subjects.js";
import { textView } from "./text.js";

/** An amended act opens on what has changed. `state` stands beside the title's facts. */
export function readingPane(result, extracted, state) {
  const about = result.document;
  const view = extracted && textView(extracted, about, result.parts);
  const pieces = extracted?.pieces ?? [];
  const pane = (name, content) => h("div.pane", { tabindex: 0, role: "group", "aria-label": name }, content);
  const builders = {
    Changes: result.change && (() => pane("Changes", changes(result, view && showChanged))),
    Text: () => view?.element ?? empty("The text cannot be read.", "You can still give the document labels."),
    Timeline: about.act && (() => pane("Timeline", timeline(about.act))),
  };
  const names = Object.keys(builders).filter((name) => builders[name]);
  const tabs = names.map((name) => button(".plain", name, () => show(name), name === "Changes" && "c"));
  const panes = new Map();
  const contents = choice("piece", [["", "Choose…"], ...pieces.map((piece, position) => [position, [pieceName(piece), piece.heading].filter(Boolean).join(" · ")])]);
  const facts = [factsOf(about), about.title && fileName(about.id)].filter(Boolean).join(" · ");
  const tools = [names.length > 1 && h("div.tabs", tabs), pieces.length > 1 && field("Go to", contents)].filter(Boolean);
  const element = h("section.reading", { "aria-label": "Document" },
    h("header",
      h("h2", { lang: about.language, dir: "auto", tabindex: -1, title: about.title }, titleOf(about)),
      h("p.facts", state, h("span.quiet", facts), h("a", { href: link("history", { document: about.id }) }, "History")),
      tools.length > 0 && h("div.tools", tools)));
  let [shown, act] = [null, null];

  function show(name) {
    shown = name;
    if (!panes.has(name)) panes.set(name, element.appendChild(builders[name]()));
    for (const [own, each] of panes) each.hidden = own !== name;
    tabs.forEach((tab, position) => (tab.ariaPressed = String(names[position] === name)));
  }

  function goTo(offset) {
    show("Text");
    if (act && (offset < act.start || offset >= act.end)) showAct(null);
    view?.goTo(offset);
  }

  function showChanged({ kind, number }) {
    goTo(pieces.find((piece) => piece.kind === kind && piece.number === number)?.start ?? 0);
  }

  function showAct(part) {
    if (part !== act && view) view.element.scrollTop = 0;
    act = part;
    view?.showOnly(part);
  }

  contents.addEventListener("change", () => contents.value && goTo(pieces[contents.value].start));
  // Or it would name an article that she has left, and choosing that one again would do nothing.
  contents.addEventListener("blur", () => (contents.value = ""));
  show(names[0]);
  return {
    element,
    view,
    goTo,
    showAct,
    showText: () => show("Text"),
    switchChanges: () => result.change && show(shown === "Changes" ? "Text" : "Changes"),
  };
}
