// The articles of a document or an act, by the labels that they carry.

import { mayEdit } from "./api.js";
import { badge, button, h } from "./dom.js";
import { isWithin } from "./drafts.js";
import { capitalised, chips, count, labelName } from "./format.js";

const heading = (article) => h("span.quiet", { lang: article.item.result.document.language }, article.piece.heading);

/** Those that carry `label`. Removing it from one opens that article, whose other labels are signed with it. */
export function articlesWith(label, articles, { isKept, reading, open }) {
  const carried = (article) => article.standing().labels.filter((own) => isWithin(own, label));
  const carriers = articles.filter((article) => carried(article).length > 0);
  if (!carriers.length) return null;
  if (!isKept) return h("p.evidence.quiet", `It also leaves ${count(carriers.length, "article")}.`);

  function remove(article) {
    for (const own of carried(article)) article.draft.remove(own, article.standing().labels);
    open(article, label);
  }

  function row(article) {
    const removal = { type: "button", title: "Remove from this article", "aria-label": `Remove ${labelName(label)} from ${article.name}`, onclick: () => remove(article) };
    return h("li", button(".link", article.name, () => reading.goTo(article.piece.start)), heading(article), mayEdit() && h("button.plain.toggle", removal, "×"));
  }
  return h("div.carriers", h("p.quiet", `In ${count(carriers.length, "article")}`), h("ul", carriers.map(row)));
}

/** Every article with its own labels, which the whole need not have. It is built when it is opened. */
export function articlesOf(articles, open) {
  function row(article) {
    const { labels, review } = article.standing();
    return h("li.stack", h("div.row", button(".link", article.name, () => open(article)), heading(article), review && badge(capitalised(review.state), "good")), chips(labels));
  }
  const labelled = articles.filter((article) => article.standing().labels.length > 0);
  const element = h("details.articles", { ontoggle: () => element.children.length < 2 && element.append(h("ul.stack", articles.map(row))) },
    h("summary", `Articles' own labels (${labelled.length} of ${articles.length})`));
  return articles.length > 0 && element;
}
