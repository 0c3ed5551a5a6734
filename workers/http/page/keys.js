// The keyboard of the Review screen.

import { button, dialog, h, table } from "./dom.js";

const KEYS = [
  ["a", "Approve, or save the correction, and go on"],
  ["Ctrl Enter", "The same, while typing"],
  ["j k", "Next and previous document"],
  ["n p", "Next and previous act or model of this document"],
  ["1 – 9", "Show a label's evidence"],
  ["x", "Remove that label, or keep it after all"],
  ["l", "Add a label"],
  ["r", "Give a reason"],
  ["c", "Switch between the changes and the text"],
  ["e", "Take the labels of the earlier decision"],
  ["u", "Undo your last decision"],
  ["Esc", "Leave a field"],
];
const areSingleKeysOn = () => localStorage.getItem("keys") !== "off";

/** `shortcuts()` gives the actions that there are at the moment, by key. */
export function listenToKeys(shortcuts, signal) {
  function keyDown(event) {
    if (document.querySelector("dialog") || event.altKey) return;
    const actions = { ...shortcuts(), "?": showKeys };
    const isTyping = event.target.matches("input, textarea, select");
    // On a Greek or Cyrillic keyboard, the key in the same place.
    const key = /^[ -~]+$/.test(event.key) ? event.key.toLowerCase() : event.code.replace("Key", "").toLowerCase();
    let action = !isTyping && areSingleKeysOn() && Object.hasOwn(actions, key) && actions[key];
    if (event.ctrlKey || event.metaKey) action = key === "enter" && actions.a;
    if (key === "escape" && isTyping) action = () => event.target.blur();
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || "jknp".includes(key)) action(); // a key that is held down must not approve the queue
  }
  addEventListener("keydown", keyDown, { signal });
}

export function showKeys() {
  const rows = KEYS.map(([keys, what]) => [keys.split(" ").map((key) => (key === "–" ? key : h("kbd", key))), what]);
  const onchange = (event) => localStorage.setItem("keys", event.target.checked ? "on" : "off");
  const single = h("label.row", h("input", { type: "checkbox", checked: areSingleKeysOn(), onchange }), "Use single keys");
  const box = dialog("Keyboard shortcuts", table("Shortcuts", ["Key", "Does"], rows), h("div.row.apart", single, button(".primary", "Close", () => box.close())));
}
