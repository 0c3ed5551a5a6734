// What has changed in an act: the redline of one version by article, and the timeline of them all.

import { get } from "./api.js";
import { badge, button, h, load, note } from "./dom.js";
import { capitalised, chips, count, fileName, languageName, link } from "./format.js";
import { pieceName } from "./subjects.js";

const TONES = { added: "good", amended: "warn", deleted: "bad" };
const RELATIONS = { amends: "Amended by", repeals: "Repealed by", corrects: "Corrected by", supplements: "Supplemented by", transposes: "Transposed by" };
const RUNS = { inserted: "ins", deleted: "del", same: "span" };

/** `about` has a file's `id`, `sha256` and `language`. `goTo(segment)` leads to an article in the text. */
export function redline(about, goTo) {
  const element = h("div.stack");
  load(element, "Comparing the versions", async () => {
    const diff = await get("redline", { document: about.id, sha256: about.sha256 });
    const run = ({ kind, text }) => (kind === "gap" ? h("span.quiet", " […] ") : h(RUNS[kind], text));
    const article = (segment, position) =>
      h("section.changed",
        h("div.row",
          h("h3", pieceName(segment), segment.heading && h("span", { lang: about.language }, ` · ${segment.heading}`)),
          badge(capitalised(segment.change), TONES[segment.change]),
          goTo && segment.change !== "deleted" && button(".link", "Show in the text", () => goTo(segment))),
        segment.labels.length > 0 && chips(segment.labels),
        h("p.redline", { lang: about.language, dir: "auto" }, diff.redline[position]?.map(run)));
    return [diff.warnings.map((warning) => note("warn", warning.message)), diff.segments.map(article)];
  });
  return element;
}

/** The change that a result reports, with the acts that made it. */
export function changes({ change, document: about }, goTo) {
  const since = change.previous_version_date ? `the version of ${change.previous_version_date}` : "the version before";
  const summary = change.repealed ? "This act is repealed. The text is its last one." : `${count(change.segments.length, "change")} since ${since}.`;
  const makers = h("div");
  if (change.by.length) {
    load(makers, null, async () => {
      const known = about.act ? (await get("timeline", { act: about.act })).changed_by : [];
      return madeBy(change, known);
    });
  }
  return h("div.stack", h("p.lead", summary), makers, !change.repealed && redline(about, goTo));
}

export function timeline(act) {
  const element = h("div.stack");
  load(element, "Loading the timeline", async () => {
    const found = await get("timeline", { act });
    const relation = (each) => h("li", `${RELATIONS[each.type]} `, actLink(each), each.location && h("span.quiet", ` · ${each.location}`));
    return [
      h("p.lead", found.citation),
      h("ol.timeline", found.versions.toReversed().map((each) => version(each, found.changed_by))),
      found.changed_by.length > 0 && [h("h3", "Acts that bear on it"), h("ul.stack", found.changed_by.map(relation))],
      found.part_of.length > 0 && [h("h3", "Files that hold it among other acts"), h("ul", found.part_of.map((id) => h("li", reviewLink(id))))],
    ];
  });
  return element;
}

export const actScreen = (values) => h("div.page", h("h1", "Timeline"), h("div.card", timeline(values.act)));

function version({ version_date, repealed, change, copies }, known) {
  const copy = (each) =>
    h("li", each.is_current ? reviewLink(each.document) : h("a", { href: link("history", { document: each.document }) }, fileName(each.document)),
      h("span.quiet", ` · ${languageName(each.language)}${each.is_current ? "" : " · replaced or withdrawn"}`));
  const amended = copies.find((each) => each.kind === "amendment") ?? copies[0];
  const words = h("details", { ontoggle: () => words.children.length < 2 && words.append(redline({ ...amended, id: amended.document })) },
    h("summary", `Changed: ${change?.segments.map(pieceName).join(", ")}`));
  return h("li.stack",
    h("div.row", h("strong", version_date ?? "Undated"), repealed && badge("Repealed", "bad")),
    change && madeBy(change, known),
    change?.segments.length > 0 && words,
    h("ul", copies.map(copy)));
}

function madeBy(change, known) {
  const links = change.by.map((act) => actLink(known.find((each) => each.act === act) ?? { act, documents: [] }));
  return links.length > 0 && h("p", change.repealed ? "Repealed by " : "Changed by ", links.map((each, position) => [position > 0 && ", ", each]));
}

const reviewLink = (id, text) => h("a", { href: link("review", { document: id }) }, text ?? fileName(id));

/** To the stored act if there is one, and otherwise to EUR-Lex. */
function actLink({ act, citation, documents }) {
  if (documents.length) return reviewLink(documents[0], citation);
  if (!/^\d/.test(act)) return citation ?? act;
  const href = `https://eur-lex.europa.eu/legal-content/EN/TXT/?uri=CELEX:${encodeURIComponent(act)}`;
  return h("a", { href, target: "_blank", rel: "noreferrer" }, `${citation ?? act} (on EUR-Lex)`);
}
