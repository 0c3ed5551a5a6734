// Decides on many results at once: by approving a selection, or through a spreadsheet. Each reports in `outcome`.

import { post, send, session, signature } from "./api.js";
import { confirmed, failure, field, fill, h, loading, note, toast } from "./dom.js";
import { checkFile } from "./files.js";
import { chips, count, fileName } from "./format.js";

const BATCH = 10; // each decision reads its file, and a request must end within a minute
const listed = (name, items) => items.length > 0 && h("ul.listed", { tabindex: 0, "aria-label": name }, items);

/** `chosen` are snapshots of rows, and `answered` gets each that the server has dealt with. Resolves to whether any was sent. */
export async function approveAll(chosen, outcome, answered) {
  const signed = chosen.filter((each) => each.mayBeApproved);
  const leftOut = chosen.length > signed.length && note("warn", `${count(chosen.length - signed.length, "result")} cannot be approved: rejected, withdrawn, or with a decision on its way.`);
  if (!signed.length) return void fill(outcome, leftOut);
  const reason = h("input", { maxlength: 2000 });
  const item = (each) => h("li", h("span.clamped", { dir: "auto" }, each.title), h("span.quiet", each.facts), chips(each.labels));
  const content = [h("p", "You sign these labels as they stand. Each can be undone."), listed("What you sign", signed.map(item)), leftOut, field("Reason (optional)", reason)];
  if (!(await confirmed(`Approve ${count(signed.length, "result")}?`, content, "Approve"))) return false;
  const [refused, size] = [[], Math.min(BATCH, session.max_batch)];
  let [done, stopped] = [0, null];
  try {
    while (done < signed.length) {
      fill(outcome, loading(`Approving ${done + 1} of ${signed.length}`));
      const some = signed.slice(done, done + size);
      const decisions = some.map(({ target, seen }) => ({ ...target, action: "approve", seen, reason: reason.value, by: signature() }));
      const replies = await post("decisions/batch", { decisions });
      replies.forEach((reply, position) => reply.outcome !== "recorded" && refused.push(h("li", h("strong", some[position].title), reply.detail)));
      some.forEach(answered);
      done += some.length;
    }
  } catch (error) {
    stopped = note("bad", h("p", error.message), h("p", `${count(signed.length - done, "result")} may not be approved. Those stay selected.`));
  }
  fill(outcome, stopped, refused.length > 0 && note("bad", h("p", "These were not approved. Open each to see how it stands."), listed("Not approved", refused)));
  if (done > refused.length) toast(`${count(done - refused.length, "result")} approved.`);
  return true;
}

export async function exportSheet(format, chosen, { label, ...conditions }, outcome) {
  const results = chosen.length ? chosen.map((each) => each.target) : null;
  try {
    fill(outcome, loading("Preparing the file"));
    const reply = await send("POST", "export", { json: { format, results, filter: { ...conditions, label: label ? [label] : [] } } });
    const href = URL.createObjectURL(await reply.blob());
    h("a", { href, download: `lexstream-review.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    fill(outcome);
    toast("Exported. After editing it, import it here.");
  } catch (error) {
    fill(outcome, failure(error));
  }
}

/** Shows what the sheet would record, and asks. */
export async function importSheet(file, outcome) {
  const format = /\.(xlsx|csv)$/i.exec(file.name)?.[1].toLowerCase();
  if (!format) return fill(outcome, note("bad", `${file.name} is not a spreadsheet of the kind that is exported here: .xlsx or .csv.`));
  const item = (row) => h("li", h("strong", `${row.place} · ${fileName(row.document)}`), [row.remark, ...row.notes].join(" "));
  const recorded = (rows) => rows.filter((row) => row.outcome === "recorded");
  function refusals(rows) {
    const refused = rows.filter((row) => ["stale", "invalid"].includes(row.outcome));
    return refused.length > 0 && note("bad", h("p", `${count(refused.length, "row")} cannot be taken:`), listed("Rows not taken", refused.map(item)));
  }
  try {
    fill(outcome, loading(`Reading ${file.name}`));
    await checkFile(file);
    const body = await file.arrayBuffer(); // so that what is recorded is what was shown, even if the file is saved again
    const run = async (dry_run) => (await send("POST", "import", { query: { format, dry_run, by: signature() }, body })).json();
    const foreseen = await run(true);
    const due = recorded(foreseen);
    if (!due.length) return fill(outcome, h("div.stack", note("warn", `${file.name} has no new decision.`), refusals(foreseen)));
    fill(outcome);
    if (!(await confirmed(`Record ${count(due.length, "decision")}?`, [listed("Decisions", due.map(item)), refusals(foreseen)], "Record"))) return;
    fill(outcome, loading("Recording"));
    const rows = await run(false);
    const later = rows.every((row) => row.is_forwarded) ? "" : " They will be published when the workers are back.";
    fill(outcome, h("div.stack", note("good", `${count(recorded(rows).length, "decision")} recorded.${later}`), refusals(rows)));
  } catch (error) {
    fill(outcome, failure(error, () => importSheet(file, outcome)));
  }
}
