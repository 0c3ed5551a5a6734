// How a retraining is worded, on the System and Retraining screens alike.

import { badge, h, table } from "./dom.js";
import { capitalised, count, moment } from "./format.js";

const TONES = { promoted: "good", held: "warn", refused: "bad", failed: "bad" };

export function runsOf(model) {
  const row = (run) => [h("span.unbroken", moment(run.finished)), verdict(run, model), [why(run), run.candidate && h("span.sub.quiet", run.candidate)]];
  return table(`Retrainings of ${model.name}`, ["When", "Verdict", "Why"], model.runs.map(row), { stacks: true });
}

/** A run's record stays "held" after a person has published its candidate. */
function verdict({ outcome, candidate }, model) {
  return outcome === "held" && candidate === model.version ? badge("Published", "good") : badge(capitalised(outcome), TONES[outcome]);
}

export function findings({ gate, learning }) {
  const trained = gate && `Trained anew. Its R-precision on ${count(gate.held_out, "held-out document")} is ${gate.candidate.overall}, against ${gate.current.overall}.`;
  return [trained, ...(learning?.findings ?? [])].filter(Boolean);
}

/** The first reason of a held run is the command that the Publish button stands for. */
const why = (run) => [...findings(run), ...run.reasons.slice(run.outcome === "held" ? 1 : 0)].join(" ");
