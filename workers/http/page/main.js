// Signs in, and shows the screen that the address names.

import { followSignIn, get, post, send, session, signature } from "./api.js";
import { browse } from "./browse.js";
import { actScreen } from "./changes.js";
import { button, dialog, failure, field, fill, h, loading } from "./dom.js";
import { documentHistory } from "./history.js";
import { retraining } from "./retraining.js";
import { review } from "./review.js";
import { subscriptions } from "./subscriptions.js";
import { system } from "./system.js";
import { tryOut } from "./try.js";

const SCREENS = {
  review: ["Review", review],
  browse: ["Browse", browse],
  history: ["History", documentHistory],
  act: ["Timeline", actScreen],
  try: ["Try", tryOut],
  subscriptions: ["Subscriptions", subscriptions],
  system: ["System", system],
  retraining: ["Retraining", retraining],
};
const main = document.getElementById("screen");
let leaving = new AbortController();

function show() {
  if (!session.role) return;
  const [asked, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(SCREENS, asked) ? asked : "review";
  const [title, build] = SCREENS[name];
  leaving.abort();
  leaving = new AbortController();
  document.title = `${title} · lexstream`;
  for (const item of document.querySelectorAll("nav a")) {
    item.ariaCurrent = item.hash === `#${{ history: "browse", act: "browse", retraining: "system" }[name] ?? name}` ? "page" : null;
  }
  fill(main, build(Object.fromEntries(new URLSearchParams(query)), leaving.signal));
}

function showAccount() {
  const remember = (event) => localStorage.setItem("name", event.target.value.trim());
  const who = session.has_token
    ? h("span", session.name, h("span.quiet", ` · ${session.role}`))
    : field("Signing as", h("input", { value: signature(), placeholder: session.name, maxlength: 200, oninput: remember }));
  document.querySelector("nav [href='#subscriptions']").hidden = session.role !== "admin";
  fill(document.getElementById("account"), who, button(".plain", "Sign out", signOut));
}

async function signOut() {
  await send("DELETE", "session").catch(() => {});
  location.reload();
}

function signInForm(then) {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const outcome = h("div");
  async function submit(event) {
    event.preventDefault();
    try {
      Object.assign(session, await post("session", { token: token.value }));
      showAccount();
      then();
    } catch (error) {
      fill(outcome, failure(error));
    }
  }
  const advice = h("p.quiet", "Paste the token that you were given. If you run lexstream yourself, the command “lexstream token” prints it.");
  return h("form.stack", { onsubmit: submit }, advice, field("Token", token), outcome, h("button.primary", "Sign in"));
}

async function start() {
  fill(main, loading("Connecting"));
  try {
    Object.assign(session, await get("session"));
    showAccount();
    show();
  } catch (error) {
    const content = error.status === 401 ? signInForm(show) : failure(error, start);
    fill(main, h("div.card.narrow", h("h1", error.status === 401 ? "Sign in" : "Not connected"), content));
    main.querySelector("input")?.focus();
  }
}

addEventListener("hashchange", show);
// Over the screen and not in its place, so that what was typed there is kept.
addEventListener("signedout", () => {
  if (document.querySelector("dialog input[type=password]")) return;
  const box = dialog("Your session has ended", signInForm(() => box.close()));
  addEventListener("signedin", () => box.close(), { once: true });
});
addEventListener("signedin", showAccount);
addEventListener("focus", () => session.role && followSignIn());
start();
