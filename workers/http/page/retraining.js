// What each model has learnt from editors. Every button names the versions that its card shows.

import { get, mayEdit, post, session } from "./api.js";
import { badge, button, confirmed, empty, fill, h, load, note, toast } from "./dom.js";
import { count, moment } from "./format.js";
import { findings, runsOf } from "./runs.js";
import { difference } from "./system.js";

const ACTIVITIES = { waiting: "Waiting for a train worker", running: "Retraining" };

export function retraining(_, signal) {
  const [damaged, cards] = [h("div.stack"), h("div.stack")];
  let shown = new Map(); // by its state, so that a card that has not changed keeps its preview

  function refresh(what) {
    return load(cards, what, async (isLatest) => {
      const { models, problems } = await get("retraining", {}, signal);
      if (!isLatest()) return;
      fill(damaged, Object.entries(problems).map(([name, problem]) => note("warn", `${name}: ${problem}`)));
      const states = models.map((model) => JSON.stringify([model, session.role]));
      if (states.length && states.every((state) => shown.get(state)?.isConnected)) return;
      shown = new Map(states.map((state, place) => [state, shown.get(state) ?? card(models[place], refresh)]));
      return states.length ? [...shown.values()] : empty("No model can be retrained", "The routes name only folders or fixed versions.");
    });
  }

  refresh("Loading the models");
  const watching = setInterval(() => !document.hidden && !cards.hasAttribute("aria-busy") && refresh(), 3000);
  signal.addEventListener("abort", () => clearInterval(watching));
  const about = "Models learn from the labels that editors add, remove and approve. Stored results keep their labels until they are reclassified.";
  return h("div.page.retraining", h("p", h("a", { href: "#system" }, "System")), h("h1", "Retraining"), h("p.quiet", about), damaged, cards);
}

function card(model, refresh) {
  const isAdmin = session.role === "admin";
  const path = `models/${encodeURIComponent(model.name)}`;

  async function act(action, body, done) {
    await post(`${path}/${action}`, body).then(() => toast(done), (error) => toast(error.message));
    refresh();
  }

  async function change(action, verb, version, consequence) {
    const question = [h("p", `Version ${version} will take the place of ${model.version} within seconds.`), consequence];
    if (await confirmed(`${verb} ${model.name}?`, question, verb)) {
      await act(action, { version, replacing: model.version }, `${model.name} ${version} now serves.`);
    }
  }

  const learn = () => act("learn", {}, `${model.name} will learn from the editors’ decisions.`);
  const rollBack = () => change("rollback", "Roll back", model.previous);
  const publish = () => change("promote", "Publish", model.offer.candidate, sentences(findings(model.offer)));
  const schedule = model.next_run ? `Next run ${moment(model.next_run)}` : "No schedule";
  const learnt = model.decisions > 0 && `Learnt from ${count(model.decisions, "decision")}`;
  return h("section.card.stack", { "aria-label": model.name },
    h("div.row.apart",
      h("div", h("h2", model.name), h("p.quiet", [`Version ${model.version}`, learnt, schedule].filter(Boolean).join(" · "))),
      h("div.row",
        model.activity !== "idle" && badge(ACTIVITIES[model.activity], "warn"),
        isAdmin && model.is_scheduled && model.activity === "idle" && button("", "Learn now", learn),
        isAdmin && model.previous && button("", "Roll back", rollBack))),
    model.rules.length ? [h("h3", "House rules in force"), sentences(model.rules)] : h("p.quiet", "It follows no house rules."),
    model.offer && offer(model, isAdmin && publish),
    model.runs.length > 0 && [h("h3", "Latest runs"), runsOf(model)]);
}

function offer(model, publish) {
  const [before, candidate] = [model.version, model.offer.candidate].map((version) => `${model.name}@${version}`);
  const answer = h("div.stack");
  const ask = () => post(`models/${encodeURIComponent(before)}/diff`, { candidate }, null).then(difference); // with no time limit
  const preview = () => load(fill(answer), "Classifying up to 200 stored documents with both", ask);
  return h("div.offer.stack",
    h("h3", "Ready to publish ", h("span.quiet", model.offer.candidate)),
    sentences(findings(model.offer)),
    h("div.row", mayEdit() && button("", "Preview", preview), publish ? button(".primary", "Publish", publish) : note("warn", "An admin can publish it.")),
    answer);
}

const sentences = (texts) => h("ul.sentences", texts.map((text) => h("li", text)));
