// Builds elements. A string always becomes text, so nothing that a document says can become markup.

const PROPERTIES = new Set(["value", "checked", "disabled", "hidden", "selected"]);
let lastId = 0;

/** `h("a.quiet", {href, onclick}, children…)`. Null and false, as a child or an attribute, are left out. */
export function h(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (attributes?.constructor !== Object) return fill(element, attributes, children);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (PROPERTIES.has(name)) element[name] = value ?? "";
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) content.append(child);
  element.replaceChildren(content);
  return element;
}

export function field(label, control) {
  control.id ||= `field-${++lastId}`;
  return h("div.field", h("label", { for: control.id }, label), control);
}

export function choice(name, options, value) {
  const each = ([key, text]) => h("option", { value: key, selected: key === (value ?? "") }, text);
  return h("select", { name }, options.map(each));
}

export function button(spec, text, onclick, key) {
  const shortcut = key && h("kbd", { "aria-hidden": "true" }, key);
  return h(`button${spec}`, { type: "button", onclick, "aria-keyshortcuts": key }, text, shortcut);
}

/** On a phone, a table that `stacks` has each row's cells below one another. */
export function table(name, headings, rows, { stacks } = {}) {
  const head = h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading))));
  const body = h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))));
  return h(stacks ? "div.scrolls.stacks" : "div.scrolls", { role: "group", "aria-label": name, tabindex: 0 }, h("table", head, body));
}

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const note = (tone, ...content) => h(`div.note.${tone}`, { role: tone === "bad" && "alert" }, content);
export const empty = (title, ...advice) => h("div.empty", h("p.lead", title), h("p", advice));
export const loading = (what) => h("p.loading", { role: "status" }, `${what}…`);
export const failure = (error, retry) => note("bad", h("p", error.message), retry && button("", "Try again", retry));

/** Shows what `build` resolves to, or its error. Of calls that overlap, the last one wins. */
export async function load(element, what, build) {
  const turn = (element.turn = Symbol());
  if (what && element.firstChild) element.dataset.loading = `${what}…`; // shown over what is outdated
  else if (what) fill(element, loading(what));
  element.setAttribute("aria-busy", Boolean(what));
  const content = await build(() => element.turn === turn).catch((error) =>
    failure(error, () => load(fill(element), what, build)),
  );
  if (element.turn !== turn) return;
  element.removeAttribute("aria-busy");
  delete element.dataset.loading;
  if (content !== undefined) fill(element, content);
}

export function toast(...content) {
  const element = document.getElementById("toast");
  fill(element, h("div", content));
  clearTimeout(element.timer);
  element.timer = setTimeout(() => fill(element), 8000);
}

export function dialog(title, ...content) {
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, h("h2", title), content);
  document.body.append(element);
  element.showModal();
  return element;
}

/** Resolves to whether the user agreed. */
export function confirmed(title, content, action) {
  return new Promise((resolve) => {
    const buttons = [button(".primary", action, () => box.close("yes")), button("", "Cancel", () => box.close())];
    const box = dialog(title, content, h("div.row", buttons));
    box.addEventListener("close", () => resolve(box.returnValue === "yes"));
  });
}

export function debounced(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}
