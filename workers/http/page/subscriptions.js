// The Subscriptions screen: the list, from which one is added or opened.

import { get, session } from "./api.js";
import { conditions, deliveryState, labelNames, needsAttention, TRANSPORTS } from "./delivery.js";
import { badge, button, empty, h, note, table } from "./dom.js";
import { filterControls } from "./filters.js";
import { count, link, number } from "./format.js";
import { redraw } from "./labels.js";
import { live } from "./live.js";
import { oneSubscription } from "./subscription.js";
import { subscriptionForm } from "./subscription-form.js";

const PAGE = 50;
const SHOWN = [["", "All"], ["attention", "Those to look at"], ...Object.entries(TRANSPORTS)];

export function subscriptions(values, signal) {
  if (session.role !== "admin") return h("div.page", h("h1", "Subscriptions"), empty("Only an admin sees the subscriptions", "Sign in with an admin’s token."));
  if (values.form) return subscriptionForm(values.name, signal);
  return values.name ? oneSubscription(values.name, signal) : subscriptionList(values, signal);
}

function subscriptionList(values, signal) {
  const rows = h("div.stack.clients");
  let [known, nameOf] = [null, (id) => id];

  /** The subscriptions are in the store, so they can be listed while the status cannot be read. */
  async function read() {
    const state = get("status", {}, signal).then(({ subscriptions, paused, roles }) => ({ status: { subscriptions, paused, roles } }), ({ message }) => ({ message }));
    return { ...(await get("subscriptions", {}, signal)), ...(await state) };
  }

  function draw(answer) {
    known = answer;
    drawRows();
    return [answer.message && note("bad", `How they are delivered is unknown. ${answer.message}`), rows];
  }

  function isWanted(each) {
    const text = [each.name, each.host, each.filter?.labels, each.filter?.acts, ...conditions(each, nameOf).map(([, said]) => said)].join(" ").toLowerCase();
    const isOfKind = values.show === "attention" ? !known.status || needsAttention(known.status, each.name) : !values.show || values.show === each.transport;
    return isOfKind && (values.q ?? "").toLowerCase().split(/\s+/).every((word) => text.includes(word));
  }

  function turnTo(page) {
    values.page = page > 1 ? page : "";
    history.replaceState(null, "", link("subscriptions", values));
    drawRows();
  }

  function drawRows() {
    if (!known) return;
    const found = known.subscriptions.filter(isWanted).sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    if (!found.length) return redraw(rows, known.subscriptions.length ? empty("No subscription matches", "Try other words, or show all.") : empty("There are no subscriptions", "Add one for each client."));
    const pages = Math.ceil(found.length / PAGE);
    const page = Math.min(Math.max(1, Math.trunc(values.page) || 1), pages);
    const step = (text, to) => h("button", { type: "button", "data-focus": text, disabled: to < 1 || to > pages, onclick: () => turnTo(to) }, text);
    const paging = pages > 1 && h("div.row", h("span.quiet", `Page ${page} of ${number(pages)}`), step("Previous", page - 1), step("Next", page + 1));
    redraw(rows,
      h("div.row.apart", h("strong", count(found.length, "subscription")), paging),
      h("div.card.flush", table("Subscriptions", ["Name", "Takes", "Delivery"], found.slice((page - 1) * PAGE, page * PAGE).map(row), { stacks: true })));
  }

  function row(each) {
    const name = h("a", { href: link("subscriptions", { name: each.name }), "data-focus": `open ${each.name}` }, h("strong", each.name));
    const takes = conditions(each, nameOf).map(([title, said]) => (each.filter ? `${title}: ${said}` : said)).join(" · ");
    return [[name, " ", each.read_only && badge("Read-only"), h("span.sub.quiet", each.host ?? TRANSPORTS[each.transport])], h("span.clamped", takes), deliveryState(known.status, each.name)];
  }

  labelNames().then((found) => {
    nameOf = found;
    drawRows();
  });
  const controls = filterControls("subscriptions", values, () => turnTo(1));
  const search = controls.search();
  search.querySelector("input").placeholder = "Name, label, act or host";
  const add = button(".primary", "Add a subscription", () => location.assign(link("subscriptions", { form: "new" })));
  return h("div.page",
    h("div.row.apart", h("h1", "Subscriptions"), add),
    h("div.filters", search, controls.choice("Show", "show", SHOWN)),
    live({ what: "the subscriptions", seconds: 5, read, draw, signal }).element);
}
