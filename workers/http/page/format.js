// How results, labels and numbers are worded on every screen.

import { queryOf } from "./api.js";
import { badge, h } from "./dom.js";

const LANGUAGE_NAMES = new Intl.DisplayNames("en", { type: "language" });
const MOMENTS = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const moment = (time) => MOMENTS.format(new Date(time));
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const link = (screen, values) => `#${screen}${queryOf(values)}`;
export const fileName = (id) => id.split("/").at(-1);
export const titleOf = (document) => document.title || fileName(document.id);
export const named = (result) => ({ document: result.document.id, model: result.model?.name ?? null });
export const keyOf = (result) => JSON.stringify(named(result));
export const labelName = (label) => label.names?.at(-1) ?? label.path.at(-1);

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${number(Math.round(seconds / 3600))} h`;
}

export function languageName(code) {
  try {
    return LANGUAGE_NAMES.of(code);
  } catch {
    return code;
  }
}

/** All versions of an act have the same title and day of publication. */
export const versionOf = ({ version_date, published }) => version_date && version_date !== published && `text of ${version_date}`;

export function factsOf(document) {
  const facts = [document.celex, document.language && languageName(document.language), document.published, versionOf(document)];
  return facts.filter(Boolean).join(" · ");
}

export function stateOf(result) {
  if (result.type !== "classified") return badge(capitalised(result.type), result.error ? "bad" : "plain");
  if (result.review) return badge(capitalised(result.review.state), "good");
  return result.needs_review ? badge("Needs review", "warn") : badge("Unreviewed");
}

export function chips(labels) {
  const chip = (label) => h("li", { title: label.path.join(" › ") }, labelName(label));
  return labels.length ? h("ul.chips", labels.map(chip)) : h("span.quiet", "No label");
}
