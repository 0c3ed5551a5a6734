// A row of Browse: an act by the result that stands for it, or one of its other results.

import { session } from "./api.js";
import { badge, h } from "./dom.js";
import { capitalised, chips, count, fileName, keyOf, languageName, link, named, stateOf, titleOf, versionOf } from "./format.js";

const MOST_LANGUAGES = 3;
const isCopy = (row) => !row.reasons;

export const nameOf = (row) => (isCopy(row) ? [fileName(row.result.document.id), row.result.model?.name].join(" ") : titleOf(row.result.document));

/** What the row shows, which is all that an approval of it may sign. */
export function snapshotOf({ result, revision, is_pending }) {
  const labels = result.labels.map(({ path, names }) => ({ path, names }));
  const facts = [fileName(result.document.id), result.model?.name, result.parts.length > 0 && `the whole file, not each of its ${result.parts.length} acts`];
  const mayBeApproved = result.type === "classified" && !is_pending;
  return { key: keyOf(result), target: named(result), seen: revision, title: titleOf(result.document), facts: joined(facts), labels, mayBeApproved };
}

export function cellsOf(row, unfolder) {
  const about = row.result.document;
  const timeline = about.act && !isCopy(row) && h("a", { href: link("act", { act: about.act }) }, "Timeline");
  return [heading(row, unfolder), labelsOf(row), standingOf(row), h("div.links", h("a", { href: link("history", { document: about.id }) }, "History"), timeline)];
}

function heading(row, unfolder) {
  const { result } = row;
  const about = result.document;
  const href = result.type === "classified" ? link("review", { document: about.id, of: result.model.name }) : link("history", { document: about.id });
  const facts = [
    about.language && languageName(about.language),
    about.published,
    versionOf(about),
    result.parts.length > 0 && count(result.parts.length, "act"),
    about.title && fileName(about.id),
    session.models?.length > 1 && result.model?.name,
  ];
  const others = (row.languages ?? []).filter((code) => code !== about.language);
  const languages = others.length > MOST_LANGUAGES ? count(others.length, "other language") : others.map(languageName).join(", ");
  const cited = !isCopy(row) && (about.citation ?? about.celex);
  return h(isCopy(row) ? "div.copy" : "div",
    cited && h("strong.cited", cited),
    h("a.clamped", { href, lang: about.language, dir: "auto" }, marked(titleOf(about), row.words ?? [])),
    h("span.sub.quiet", joined(facts)),
    row.reasons?.length > 0 && h("span.sub.why", h("span.quiet", "Matched: "), joined(row.reasons)),
    unfolder && h("span.sub", unfolder, languages && h("span.quiet", ` · also in ${languages}`)));
}

function marked(title, words) {
  return words.length ? title.split(/([\p{L}\p{N}]+)/u).map((piece) => (words.includes(piece) ? h("mark", piece) : piece)) : title;
}

function labelsOf({ result, review, is_pending }) {
  if (result.error) return h("span.quiet", result.error.message);
  if (is_pending && (review !== "approved" || result.review)) return h("span.quiet", "Open it to see its new labels.");
  return result.type === "classified" && chips(result.labels);
}

function standingOf({ result, review, is_pending }) {
  const isDecided = review !== "none" && result.type === "classified";
  const state = isDecided ? badge(capitalised(review), "good") : stateOf({ ...result, review: null });
  const remark = is_pending ? "Not published yet" : isDecided && result.review?.by;
  return [state, result.change?.repealed && h("span.sub", badge("Repealed")), remark && h("span.sub.quiet", remark)];
}

const joined = (facts) => facts.filter(Boolean).join(" · ");
