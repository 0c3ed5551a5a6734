// A document's text, in which the evidence for one label at a time is marked.

import { button, fill, h } from "./dom.js";
import { number } from "./format.js";

const FIRST_CHARACTERS = 200_000;

export function textView(extracted, { language, title }) {
  const { text } = extracted;
  const at = unitOffsets(text);
  const pieces = extracted.pieces.map((piece) => ({ ...piece, start: at(piece.start), end: at(piece.end) }));
  const element = h("div.text", { lang: language, tabindex: 0, role: "group", "aria-label": "The document's text" });
  let shown = FIRST_CHARACTERS;
  let [passages, stretches] = [[], []];

  function line(start, end, piece) {
    const parts = [];
    let done = start;
    for (const passage of passages.filter((each) => each.start < end && each.end > start).sort((a, b) => a.start - b.start)) {
      const [from, to] = [Math.max(done, passage.start), Math.min(end, passage.end)];
      if (from >= to) continue;
      parts.push(text.slice(done, from), h("mark", { "data-passage": passages.indexOf(passage) }, text.slice(from, to)));
      done = to;
    }
    const isHeading = piece && piece.kind !== "preamble" && start === piece.start && end - start < 120;
    const isTitle = start === 0 && text.slice(start, end) === title;
    return h(isTitle ? "p.title" : isHeading ? "p.heading" : "p", { dir: "auto" }, parts, text.slice(done, end));
  }

  function block(start, end, piece) {
    const lines = [...text.slice(start, end).matchAll(/[^\n]+/g)];
    const isChosen = piece && piece.kind !== "preamble" && [...passages, ...stretches].some((each) => each.start >= start && each.start < piece.end);
    const content = lines.map((found) => line(start + found.index, start + found.index + found[0].length, piece));
    return lines.length ? h(isChosen ? "div.piece.chosen" : "div.piece", content) : null;
  }

  function draw() {
    const [blocks, limit] = [[], Math.min(shown, text.length)];
    let done = 0;
    for (const piece of pieces.filter((each) => each.start < limit)) {
      const start = Math.max(done, piece.start);
      blocks.push(block(done, start), block(start, (done = Math.max(start, Math.min(piece.end, limit))), piece));
    }
    const more = limit < text.length && button("", `Show more (${number(text.length - limit)} characters left)`, extend);
    fill(element, blocks, block(done, limit), more);
  }

  function extend() {
    shown += 5 * FIRST_CHARACTERS;
    draw();
  }

  /** Marks `evidence`, and the pieces that hold it or are among `segments`. Scrolls to passage number `to`. */
  function mark(evidence, segments = [], to = null) {
    const placed = (each) => ({ start: at(each.start), end: at(each.end) });
    [passages, stretches] = [evidence.map(placed), segments.map(placed)];
    if (to !== null && passages[to]) shown = Math.max(shown, passages[to].end + 5000);
    draw();
    const target = to !== null && (element.querySelector(`[data-passage="${to}"]`) ?? element.querySelector(".chosen"));
    if (target) element.scrollTop += target.getBoundingClientRect().top - element.getBoundingClientRect().top - element.clientHeight / 3;
  }

  draw();
  return { element, mark };
}

/** Results count code points, and JavaScript counts UTF-16 units. */
function unitOffsets(text) {
  const pairs = [...text.matchAll(/[\u{10000}-\u{10ffff}]/gu)].map((found, before) => found.index - before);
  return (offset) => offset + pairs.filter((position) => position < offset).length;
}
