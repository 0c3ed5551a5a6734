// An editor's unsaved work. The browser keeps it under her name, so it outlasts a reload and a new sign-in.

import { session } from "./api.js";

const unstored = new Set(); // drafts for which the browser had no room
addEventListener("beforeunload", (event) => unstored.size > 0 && event.preventDefault());

const prefixOf = (document) => `draft 1 ${JSON.stringify([session.name, document])}`;
export const hasDraft = (document) => Object.keys(localStorage).some((key) => key.startsWith(prefixOf(document)));

export const isAmong = (labels, label) => labels.some((each) => each.id === label.id);
export const isWithin = (label, outer) => outer.path.every((step, depth) => label.path[depth] === step);
const overlap = (one, other) => isWithin(one, other) || isWithin(other, one);

/** Additions and removals, which can be made to whatever labels are shown. */
export class Draft {
  #key;
  added = [];
  removed = [];
  reason = "";

  constructor(document, place) {
    this.#key = prefixOf(document) + JSON.stringify(place);
    try {
      Object.assign(this, JSON.parse(localStorage.getItem(this.#key)));
    } catch {
      localStorage.removeItem(this.#key); // it is damaged
    }
  }

  get isBegun() {
    return this.added.length + this.removed.length > 0 || this.reason.trim() !== "";
  }

  /** An added label takes the place of any above or below it, since a label stands for its whole path. */
  appliedTo(labels) {
    const stays = (label) => !this.removed.includes(label.id) && !this.added.some((each) => overlap(each, label));
    return [...labels.filter((label) => isAmong(this.added, label) || stays(label)), ...this.newAmong(labels)];
  }

  newAmong(labels) {
    return this.added.filter((label) => !isAmong(labels, label));
  }

  add(label, labels) {
    const others = this.added.filter((each) => !overlap(each, label));
    const added = isAmong(labels, label) ? others : [...others, label];
    this.change({ added, removed: this.removed.filter((id) => id !== label.id) });
  }

  remove(label, labels) {
    const removed = isAmong(labels, label) ? [...this.removed, label.id] : this.removed;
    this.change({ added: this.added.filter((each) => each.id !== label.id), removed });
  }

  clear() {
    this.change({ added: [], removed: [], reason: "" });
  }

  change(values) {
    Object.assign(this, values);
    unstored.delete(this.#key);
    if (!this.isBegun) return localStorage.removeItem(this.#key);
    try {
      localStorage.setItem(this.#key, JSON.stringify(this));
    } catch {
      unstored.add(this.#key);
    }
  }
}
