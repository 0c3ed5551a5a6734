// What can be decided on: one model's labels for a document, for one of its acts, or for one article.

import { Draft } from "./drafts.js";
import { capitalised, titleOf } from "./format.js";

const TITLE_CHARACTERS = 70;

/** `item` is one model's entry in `GET review/all`. `part` and `segment` count from 1. */
export class Subject {
  constructor(item, { part, segment } = {}) {
    const { result } = item;
    Object.assign(this, { item, part, segment });
    this.target = { document: result.document.id, model: result.model.name, part, segment };
    this.piece = part ? result.parts[part - 1] : segment ? result.segments[segment - 1] : null;
    this.name = part ? `Act ${part}` : segment ? pieceName(this.piece) : null;
    this.draft = new Draft(result.document.id, [result.model.name, part, segment, this.name]);
  }

  /** Its labels, signature and revision, in `item` or in a later state of it. */
  standing(item = this.item) {
    return this.part ? item.parts[this.part - 1] : this.segment ? item.segments[this.segment - 1] : item;
  }

  /** Whether the queue stops at it. A file of several acts is reviewed act by act. */
  get isOpen() {
    const { review } = this.standing();
    if (this.draft.isBegun) return true;
    if (this.segment || this.item.result.error || signedState(this.item)) return false;
    return this.part ? !review || review.carried_over : !this.item.parts.length;
  }

  get description() {
    const letters = [...titleOf(this.item.result.document)];
    const title = letters.slice(0, TITLE_CHARACTERS).join("") + (letters.length > TITLE_CHARACTERS ? "…" : "");
    return `${this.name ? `${this.name} of ` : ""}“${title}” (${this.target.model})`;
  }

  /** Whether `other` is an article within it. */
  holds(other) {
    if (this.segment || !other.segment || other.item !== this.item) return false;
    return !this.part || (this.piece.start <= other.piece.start && other.piece.start < this.piece.end);
  }
}

/** The whole, then its acts, then its articles. */
export function subjectsOf(item) {
  const parts = item.parts.map((_, position) => new Subject(item, { part: position + 1 }));
  const segments = item.segments.map((_, position) => new Subject(item, { segment: position + 1 }));
  return [new Subject(item), ...parts, ...segments];
}

/** "approved" or "corrected", by a result's own signature or those on all its acts. Otherwise null. */
export function signedState({ review, parts, needs_review }) {
  const states = review ? [review.state] : parts.map((part) => part.review?.state);
  if (needs_review || !states.length || !states.every(Boolean)) return null;
  return states.includes("corrected") ? "corrected" : "approved";
}

export function pieceName({ kind, number }) {
  if (number) return `${capitalised(kind)} ${number}`;
  return kind === "article" ? "Sole Article" : capitalised(kind);
}
