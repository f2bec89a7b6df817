import { TrueupError } from "../../core/errors.js";
import { summarize } from "../../core/planning/plan.js";
import type { Prepared } from "../../engine/intent.js";
import { type Applying, updateParent } from "../../engine/kubectl/apply.js";
import { printable } from "../../render/escape.js";
import { wasStarted } from "../../render/summary.js";
import { planText } from "../../render/text.js";
import { openTerminal } from "../flow/prompt.js";
import type { Run } from "../flow/run.js";
import type { Session } from "../session.js";
import type { KubectlFlags } from "./flags.js";
import { printerOf, printLines, printObjects } from "./output.js";
import { applyingOf, blocksIn, hasFailed, planFor } from "./request.js";

/** Resolves with whether anyone was asked, and throws unless they agreed. */
async function confirm({ session, job, plan }: Run): Promise<boolean> {
  const changes = plan.changes.filter(({ action }) => action !== "untrack");
  if (changes.length === 0) return false;
  const listed = { ...plan, changes, summary: summarize(changes, plan.summary.unchanged) };
  session.note(await planText(listed, session.noteStyle, true));
  const ask = openTerminal(job.sources.includes("-"));
  if (await ask?.(`Make these changes on ${printable(plan.context)}?`, session.signal)) return true;
  const why = ask ? "not confirmed" : "--interactive needs a terminal to ask on";
  throw new TrueupError("unconfirmed", `${why}; nothing was changed`);
}

async function carryOut(
  run: Run,
  prepared: Prepared,
  applying: Applying,
  interactive: boolean,
): Promise<void> {
  const blocks = blocksIn(run.plan, applying).map(({ problem }) => problem);
  if (blocks.length > 0) throw new TrueupError("blocked", blocks);
  if (prepared.steps.length + run.plan.changes.length === 0)
    throw new TrueupError("input", "no objects passed to apply");
  if (applying.options.dryRun) return;
  const asked = interactive && (await confirm(run));
  const hooks = { signal: run.session.signal };
  await updateParent(prepared, applying, "grow", hooks);
  await run.execute(!asked);
  if (run.plan.outcome === "applied") await updateParent(prepared, applying, "shrink", hooks);
}

export async function runApply(session: Session, flags: KubectlFlags): Promise<number> {
  const applying = applyingOf(flags);
  const printer = printerOf(flags);
  const { run, prepared } = await planFor(session, flags, applying);
  if (prepared) {
    await carryOut(run, prepared, applying, flags.interactive === true).catch((error) => run.end(error));
    const result = { plan: run.plan, prepared, applying };
    const fine = run.plan.errors.length === 0;
    if (printer && fine) await printObjects(session, result, printer, flags.showManagedFields === true);
    if (!printer && (fine || wasStarted(run.plan))) printLines(session, result, flags.output === "name");
  }
  return hasFailed(run, flags) ? 1 : 0;
}
