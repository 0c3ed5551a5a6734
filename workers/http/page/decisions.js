// Sends decisions and takes them back. Each outcome is told to the window as a "decided" or "undone" event.

import { post, session, signature } from "./api.js";
import { button, confirmed, h, toast } from "./dom.js";
import { capitalised, chips, moment } from "./format.js";

const NOUNS = { approved: "approval", corrected: "correction" };
const made = []; // since the page was loaded, oldest first
let latest = null; // the last attempt to decide, as a promise of its entry in `made`, or of null
let [underWay, isUndoing] = [0, false];
addEventListener("beforeunload", (event) => underWay > 0 && event.preventDefault());

export const isOwn = (review) => review.by === (signature() ?? session.name);

async function record(subject, decision, event) {
  underWay++;
  const receipt = await post("decisions", { ...subject.target, ...decision, by: signature() }).finally(() => underWay--);
  Object.assign(subject.item, receipt);
  if (event === "decided") subject.draft.clear();
  dispatchEvent(new CustomEvent(event, { detail: subject }));
  return receipt;
}

export function decide(subject, decision) {
  const attempt = record(subject, decision, "decided").then((receipt) => {
    const { review, labels } = subject.standing();
    const entry = { subject, review, labels };
    const later = !receipt.is_forwarded && "It will be published when the workers are back.";
    const sentences = [`${capitalised(review.state)} ${subject.description}.`, ...receipt.notes, later];
    toast(sentences.filter(Boolean).join(" "), button(".link", "Undo", () => undo(entry)));
    made.push(entry);
    return entry;
  });
  latest = attempt.catch(() => null);
  return attempt;
}

const isSame = (one, other) => one?.subject.target.document === other.subject.target.document && one.review.number === other.review.number;

/** Her last decision, even if it is still on its way. Failing that, it offers `shown`, or the one before. */
export async function undoLast(shown) {
  if (underWay > 0 && !isUndoing) {
    const awaited = await latest;
    return awaited ? undo(awaited) : toast("That decision was not saved, so nothing is undone.");
  }
  const entry = (await latest) ?? shown ?? made.at(-1);
  return entry ? undo(entry) : toast("There is nothing to undo.");
}

/** Takes back the decision `entry.review`, and asks first unless it is her own last one. */
export async function undo(entry) {
  if (isUndoing) return;
  isUndoing = true;
  const { subject, review, labels } = entry;
  const what = `${isOwn(review) ? "your" : `${review.by}'s`} ${NOUNS[review.state]} of ${subject.description}`;
  try {
    const attempt = latest;
    const isLast = isOwn(review) && isSame(await attempt, entry);
    const question = [h("p", `This takes back ${what}, made ${moment(review.at)}.`), chips(labels)];
    if (!isLast && !(await confirmed("Undo this decision?", question, "Undo"))) return;
    await record(subject, { action: "undo", undoes: review.number, undo_others: !isOwn(review) }, "undone");
    if (isLast && latest === attempt) latest = null;
    made.splice(0, Infinity, ...made.filter((each) => !isSame(each, entry)));
    toast(`Undid ${what}.`);
  } catch (error) {
    toast(`Could not undo ${what}. ${error.message}`, error.status !== 409 && button(".link", "Try again", () => undo(entry)));
  } finally {
    isUndoing = false;
  }
}
