// A document's text, in which the evidence for one label at a time is marked.
// It is cut into blocks, and the browser lays out only those near the view, so that length costs little.

import { fill, h } from "./dom.js";

const BLOCK_CHARACTERS = 6000;

/** `parts` are the acts of a file that has several. Offsets are given as results count them. */
export function textView(extracted, { language, title }, parts = []) {
  const { text } = extracted;
  const at = unitOffsets(text);
  const placed = (each) => ({ ...each, start: at(each.start), end: at(each.end) });
  const pieces = extracted.pieces.map(placed);
  const acts = parts.map(placed);
  const blocks = [...stretchesOf(text, [...pieces, ...acts])].map(([start, end]) => {
    const piece = pieces.find((each) => each.kind !== "preamble" && each.start <= start && start < each.end);
    const element = h("div.piece");
    element.style.containIntrinsicHeight = `auto ${Math.ceil((end - start) / 40)}em`;
    return { start, end, piece, element, marked: null };
  });
  const element = h("div.text", { lang: language, tabindex: 0, role: "group", "aria-label": "The document's text" }, blocks.map((block) => block.element));

  function line(start, end, piece, passages) {
    const content = [];
    let done = start;
    for (const passage of passages) {
      const [from, to] = [Math.max(done, passage.start), Math.min(end, passage.end)];
      if (from >= to) continue;
      content.push(text.slice(done, from), h("mark", { "data-passage": passage.number }, text.slice(from, to)));
      done = to;
    }
    const isHeading = start === piece?.start && end - start < 120;
    const isTitle = acts.some((act) => act.start === start) || (start === 0 && text.slice(start, end) === title);
    return h(isTitle ? "p.title" : isHeading ? "p.heading" : "p", { dir: "auto" }, content, text.slice(done, end));
  }

  function draw(block, passages) {
    const own = passages.filter((each) => each.start < block.end && each.end > block.start).sort((a, b) => a.start - b.start);
    const marked = JSON.stringify(own);
    if (marked === block.marked) return;
    block.marked = marked;
    const lines = [...text.slice(block.start, block.end).matchAll(/[^\n]+/g)];
    fill(block.element, lines.map((found) => line(block.start + found.index, block.start + found.index + found[0].length, block.piece, own)));
  }

  /** Marks `evidence`, and the pieces that hold it or are among `segments`. Scrolls to passage number `to`. */
  function mark(evidence, segments = [], to = null) {
    const passages = evidence.map(({ start, end }, number) => placed({ start, end, number }));
    const starts = [...passages, ...segments.map(placed)].map((each) => each.start);
    for (const block of blocks) {
      draw(block, passages);
      const { piece } = block;
      block.element.classList.toggle("chosen", Boolean(piece) && starts.some((start) => piece.start <= start && start < piece.end));
    }
    if (to !== null) scrollTo(element.querySelector(`[data-passage="${to}"]`) ?? element.querySelector(".chosen"));
  }

  function scrollTo(target) {
    if (!target) return;
    // The blocks around it are laid out first, or it would move when their guessed heights give way to real ones.
    const position = blocks.findIndex((block) => block.element.contains(target));
    for (const block of blocks.slice(Math.max(0, position - 3), position + 10)) block.element.style.contentVisibility = "visible";
    element.scrollTop += target.getBoundingClientRect().top - element.getBoundingClientRect().top - 40;
    element.scrollIntoView({ block: "nearest" });
  }

  function goTo(offset) {
    const start = at(offset);
    scrollTo(blocks.find((block) => block.end > start)?.element);
  }

  /** Hides all but one act, or with null shows everything again. */
  function showOnly(part) {
    const { start, end } = part ? placed(part) : { start: 0, end: text.length };
    for (const block of blocks) block.element.hidden = block.end <= start || block.start >= end;
  }

  mark([]);
  return { element, mark, goTo, showOnly };
}

/** Cuts at the edges of `spans`, and between lines wherever a stretch would be too long. */
function* stretchesOf(text, spans) {
  const edges = [...new Set([...spans.flatMap((span) => [span.start, span.end]), text.length])].sort((a, b) => a - b);
  let start = 0;
  for (const edge of edges) {
    while (start < edge) {
      const lineEnd = text.indexOf("\n", start + BLOCK_CHARACTERS);
      const end = lineEnd < 0 ? edge : Math.min(edge, lineEnd);
      if (text.slice(start, end).trim()) yield [start, end];
      start = end;
    }
  }
}

/** Results count code points, and JavaScript counts UTF-16 units. */
function unitOffsets(text) {
  const pairs = [...text.matchAll(/[\u{10000}-\u{10ffff}]/gu)].map((found, before) => found.index - before);
  return (offset) => offset + pairs.filter((position) => position < offset).length;
}
