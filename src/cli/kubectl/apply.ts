import { TrueupError } from "../../core/errors.js";
import { summarize } from "../../core/plan/plan.js";
import type { PreparedPlan } from "../../engine/plan.js";
import type { Applying } from "../../kubectl/apply.js";
import { printable } from "../../render/escape.js";
import { wasStarted } from "../../render/summary.js";
import { planText } from "../../render/text.js";
import type { Invocation } from "../invocation.js";
import { confirm, openTerminal } from "../prompt.js";
import type { TargetRun } from "../targets/target-run.js";
import type { KubectlFlags } from "./flags.js";
import { printerOf, printLines, printObjects } from "./output.js";
import { applyingOf, blocksIn, hasFailed, planFor } from "./request.js";

/** Resolves with whether anyone was asked, and throws unless they agreed. */
async function askAbout({ invocation, target, plan }: TargetRun): Promise<boolean> {
  const changes = plan.changes.filter(({ action }) => action !== "untrack");
  if (changes.length === 0) return false;
  const listed = { ...plan, changes, summary: summarize(changes, plan.summary.unchanged) };
  invocation.note(await planText(listed, invocation.noteStyle, true));
  const ask = openTerminal(target.sources.includes("-"));
  const withoutTerminal = "--interactive needs a terminal to ask on; nothing was changed";
  const refusal = await confirm(ask, printable(plan.context), invocation.signal, withoutTerminal);
  if (refusal) throw refusal;
  return true;
}

async function applyPlan(
  run: TargetRun,
  prepared: PreparedPlan,
  applying: Applying,
  interactive: boolean,
): Promise<void> {
  const blocks = blocksIn(run.plan, applying).map(({ problem }) => problem);
  if (blocks.length > 0) throw new TrueupError("blocked", blocks);
  if (prepared.objects.length + run.plan.changes.length === 0)
    throw new TrueupError("input", "no objects passed to apply");
  if (applying.options.dryRun) return;
  const asked = interactive && (await askAbout(run));
  await run.execute(!asked);
}

export async function runApply(invocation: Invocation, flags: KubectlFlags): Promise<number> {
  const applying = applyingOf(flags);
  const printer = printerOf(flags);
  const run = await planFor(invocation, flags, applying);
  const { prepared } = run;
  if (prepared) {
    await applyPlan(run, prepared, applying, flags.interactive === true).catch((error) => run.end(error));
    const result = { plan: run.plan, prepared, applying };
    const fine = run.plan.errors.length === 0;
    if (printer && fine) await printObjects(invocation, result, printer, flags.showManagedFields === true);
    if (!printer && (fine || wasStarted(run.plan))) printLines(invocation, result, flags.output === "name");
  }
  return hasFailed(run, flags) ? 1 : 0;
}
