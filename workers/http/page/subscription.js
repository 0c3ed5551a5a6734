// One subscription: its terms and delivery, its digest, its feed and what its webhook has set aside.

import { get, post, queryOf, send } from "./api.js";
import { conditions, deliveryState, digestEntries, labelNames, pathOf, TRANSPORTS } from "./delivery.js";
import { badge, choice, confirmed, field, fill, h, load, note, table, toast } from "./dom.js";
import { count, fileName, link, moment, number } from "./format.js";
import { live } from "./live.js";
import { action, showOnce, tick } from "./subscription-form.js";

const PERIODS = [["1d", "Last day"], ["7d", "Last week"], ["30d", "Last 30 days"], ["90d", "Last 90 days"]];
const REFUSED_SHOWN = 50;

export function oneSubscription(name, signal) {
  const [outcome, names] = [h("div"), labelNames()];
  const [digest, feed] = [digestCard(name), feedCard(name)];
  let nameOf;

  async function read() {
    const state = get("status", {}, signal).then((status) => ({ status }), ({ message }) => ({ message }));
    const subscription = await get(pathOf(name), {}, signal);
    const { status, message } = await state;
    const own = status && { roles: status.roles, paused: status.paused, subscriptions: { [name]: status.subscriptions[name] } };
    const refused = own?.subscriptions[name]?.set_aside ? await get(`refused/${encodeURIComponent(name)}`, { limit: REFUSED_SHOWN }, signal) : null;
    nameOf = await names;
    return { subscription, status: own, message, refused };
  }

  /** A button whose failure stays in view, and after which the subscription is read again. */
  const control = (text, work) => action(text, outcome, () => work().finally(view.refresh));
  const order = (text, path, done) => control(text, () => send("POST", pathOf(name, path)).then(() => toast(done)));

  async function remove() {
    const warning = h("p", "Its queue, the results that wait there and its feed are deleted. This cannot be undone.");
    if (!(await confirmed(`Remove ${name}?`, warning, "Remove"))) return;
    await send("DELETE", pathOf(name));
    toast(`${name} is removed.`);
    if (!signal.aborted) location.replace(link("subscriptions"));
  }

  async function renewSecret(revision) {
    if (!(await confirmed("Make a new secret?", h("p", "The present one signs too, until you make another."), "Make it"))) return;
    const reply = await send("PATCH", pathOf(name), { query: { revision }, json: { renew_secret: true } });
    showOnce(`The secret of ${name}`, "Secret", (await reply.json()).secret);
  }

  function controls({ read_only, transport, revision }, status) {
    const isPaused = status?.paused.subscriptions[name];
    return h("div.row",
      !read_only && control("Edit", async () => location.assign(link("subscriptions", { name, form: "edit" }))),
      transport !== "digest" && !isPaused && order("Pause", "/pause", `${name} is paused. Nothing is lost.`),
      (isPaused || !status) && order("Resume", "/resume", `${name} goes on, and catches up.`),
      !isPaused && status?.subscriptions[name]?.failure && order("Try the endpoint now", "/resume", "What waits is posted now."),
      !read_only && transport === "webhook" && control("New secret", () => renewSecret(revision)),
      !read_only && control("Remove", remove));
  }

  function setAside({ refused, total }) {
    const row = (each) => [h("a", { href: link("history", { document: each.document_id }) }, fileName(each.document_id)), each.cause, moment(each.at)];
    const retry = () => post(`refused/${encodeURIComponent(name)}/retry`).then(({ queued }) => toast(`${count(queued, "result")} will be sent again.`));
    return h("section.card.stack",
      h("div.row.apart", h("h2", `${count(total, "result")} set aside`), control("Send all again", retry)),
      table("Results set aside", ["Document", "Why", "When"], refused.map(row)),
      total > refused.length && h("p.quiet", `And ${number(total - refused.length)} more.`));
  }

  function draw({ subscription, status, message, refused }) {
    digest.open(subscription.revision);
    feed.open();
    return [
      message && note("bad", `How it is delivered is unknown. ${message}`),
      h("section.card.stack",
        subscription.read_only && h("p", badge("Read-only"), " It comes from the settings, so change it there."),
        h("dl.terms", [...terms(subscription, nameOf), ["Delivery", deliveryState(status, name)]].map(([title, said]) => [h("dt", title), h("dd", said)])),
        controls(subscription, status)),
      refused && setAside(refused),
    ];
  }

  const view = live({ what: name, seconds: 5, read, draw, signal });
  const back = h("a", { href: link("subscriptions") }, "All subscriptions");
  return h("div.page.client", h("p", back), h("h1", name), outcome, view.element, h("div.pair", digest.element, feed.element));
}

function terms(subscription, nameOf) {
  const { transport, host, address, since, label_changes_only, reasons } = subscription;
  const place = transport === "webhook" ? host : transport !== "digest" && address;
  const found = [
    ...conditions(subscription, nameOf),
    ["Sent by", [TRANSPORTS[transport], place].filter(Boolean).join(", ")],
    since && ["Since", moment(since)],
    label_changes_only && ["Leaves out", "Results whose labels are unchanged"],
    reasons && ["Includes", "Editors’ reasons"],
  ];
  return found.filter(Boolean);
}

function digestCard(name) {
  const [period, signed, entries] = [choice("since", PERIODS, "7d"), tick("Only what an editor has signed"), h("div.stack")];
  const element = h("section.card.stack", { hidden: true, onchange: show }, h("h2", "Digest"), h("div.row.ends", field("Period", period), signed), entries);
  let shownRevision;

  function show() {
    const query = { since: period.value, signed: signed.control.checked };
    const file = (text, format, ending) => h("a", { href: `v1/${pathOf(name, "/digest")}${queryOf({ ...query, format })}`, download: `${name}.${ending}` }, text);
    const downloads = h("p.row", h("span.quiet", "Download as"), file("HTML for mail", "html", "html"), file("Markdown", "markdown", "md"), file("JSON", "json", "json"));
    load(fill(entries), "Compiling the digest", async () => [downloads, digestEntries(await get(pathOf(name, "/digest"), query))]);
  }

  function open(revision) {
    element.hidden = false;
    if (revision !== shownRevision) show();
    shownRevision = revision;
  }

  return { element, open };
}

function feedCard(name) {
  const [path, state, outcome] = [pathOf(name, "/feed"), h("div.stack"), h("div")];
  const element = h("section.card.stack", { hidden: true }, h("h2", "Atom feed"), state, outcome);
  const show = () => load(state, "Loading the feed", () => get(path).then(draw));
  const mayEnd = (title, verb) => confirmed(title, h("p", "The client’s present address stops working."), verb);

  function draw({ is_open, signed, created }) {
    const onlySigned = tick("List only signed acts", signed);
    async function make() {
      if (is_open && !(await mayEnd("Replace the feed’s address?", "Replace"))) return;
      const reply = await send("POST", path, { query: { signed: onlySigned.control.checked } }).finally(show);
      showOnce(`The feed of ${name}`, "Address", (await reply.json()).url);
    }
    async function close() {
      if (await mayEnd("Close the feed?", "Close it")) await send("DELETE", path).finally(show);
    }
    const lists = signed ? "signed acts" : "all acts";
    return [
      h("p", is_open ? `Open since ${moment(created)}, with ${lists}. A new address is needed to change that.` : "It has none. Its address would open this feed and nothing else."),
      onlySigned,
      h("div.row", action(is_open ? "New address" : "Open a feed", outcome, make), is_open && action("Close the feed", outcome, close)),
    ];
  }

  function open() {
    if (element.hidden) show();
    element.hidden = false;
  }

  return { element, open };
}
