// Keeps a part of a screen up to date, and never lets old figures pass for current ones.

import { failure, fill, h, loading, note } from "./dom.js";
import { redraw } from "./labels.js";

const LATE_SECONDS = 4; // that an answer may take before what is shown is marked as old

/** Shows `draw(await read())` every `seconds`, until `signal` aborts. `refresh` asks at once, and the last call wins. */
export function live({ what, seconds, read, draw, signal }) {
  const [warning, content] = [h("div"), h("div.stack", loading(`Loading ${what}`))];
  const element = h("div.live", warning, content);
  let [shown, readAt, turn, timer] = [null, null, null, null];

  function markAsOld() {
    if (!shown) return;
    const time = readAt.toLocaleTimeString("en-GB");
    fill(warning, note("warn", h("p", { role: "status" }, `Out of date: this is how ${what} stood at ${time}. Waiting for the server…`)));
    element.classList.add("old");
  }

  async function refresh() {
    clearTimeout(timer);
    if (signal.aborted || document.hidden) return;
    const own = (turn = Symbol());
    timer = setTimeout(markAsOld, 1000 * LATE_SECONDS);
    const answer = await read().then((value) => ({ value }), (error) => ({ error }));
    if (turn !== own) return;
    clearTimeout(timer);
    timer = setTimeout(refresh, 1000 * seconds);
    element.classList.remove("old");
    if (answer.error) return showError(answer.error);
    const json = JSON.stringify(answer.value);
    const hasChanged = json !== shown;
    [shown, readAt] = [json, new Date()];
    fill(warning);
    if (hasChanged) redraw(content, draw(answer.value));
  }

  function showError(error) {
    const message = `Cannot show ${what}. ${error.message}`;
    if (!warning.textContent.startsWith(message)) fill(warning, failure({ message }, refresh)); // it is read aloud once
    shown = null;
    fill(content);
  }

  function comeBack() {
    if (Date.now() - readAt > 1000 * (seconds + LATE_SECONDS)) markAsOld();
    refresh();
  }

  document.addEventListener("visibilitychange", comeBack, { signal });
  queueMicrotask(refresh);
  return { element, refresh };
}
