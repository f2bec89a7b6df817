import { readFileSync } from "node:fs";
import { inputError, messageOf, TrueupError } from "../../core/errors.js";
import { type KubeObject, keyOf, withMetadata } from "../../core/objects/object.js";
import { sensitiveValuesOf } from "../../core/objects/sensitive-values.js";
import { isWrite, type PlannedObject, type PlannedPrune } from "../../core/plan/change.js";
import { keyOfChange, type Plan, summarize } from "../../core/plan/plan.js";
import type { PreparedPlan } from "../../engine/plan.js";
import { type Applying, pruneKinds, readBack } from "../../kubectl/apply.js";
import { type Printer, printerFor, resourceName, shown } from "../../kubectl/print/printer.js";
import { printable, printableLines } from "../../render/escape.js";
import { wasStarted } from "../../render/summary.js";
import { planText } from "../../render/text.js";
import type { Invocation } from "../invocation.js";
import { confirm, openTerminal } from "../prompt.js";
import type { TargetRun } from "../targets/target-run.js";
import type { KubectlFlags } from "./flags.js";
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
  if (prepared.objects.length + run.plan.changes.length === 0) throw inputError("no objects passed to apply");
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

const SUFFIX = { client: " (dry run)", server: " (server dry run)" };
const VERB = { create: "created", update: "configured", recreate: "configured", unchanged: "unchanged" };

function templateIn(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (cause) {
    throw inputError(`-o jsonpath-file: ${messageOf(cause)}`, { cause });
  }
}

/** How whole objects are printed, if they are. A wrong format is refused before anything is written. */
function printerOf({ output = "", template, allowMissingTemplateKeys }: KubectlFlags): Printer | undefined {
  const [, format = "", given = template] = /^([^=]*)(?:=(.*))?$/s.exec(output) ?? [];
  const strict = allowMissingTemplateKeys === false;
  if (format === "jsonpath" || format === "jsonpath-as-json") return printerFor(format, given, strict);
  if (format === "jsonpath-file") return printerFor("jsonpath", given && templateIn(given), strict);
  if (given === undefined && ["", "name"].includes(format)) return undefined;
  if (given === undefined && ["yaml", "json"].includes(format)) return printerFor(format, given, strict);
  const flag = template === undefined ? `-o ${format}` : "--template without -o jsonpath";
  throw inputError(`${flag} is not supported. Use -o name, yaml, json or jsonpath=TEMPLATE.`);
}

/** The deletes, in the order in which kubectl comes across them. */
function prunedBy({ prunes, input }: PreparedPlan, { prune }: Applying): PlannedPrune[] {
  const listed = pruneKinds(prune && "allowlist" in prune ? prune.allowlist : []);
  const kinds = listed.map((text) => text.split("/").at(-1));
  const namespaces = [...new Set(input.desired.map(({ ref }) => ref.namespace).filter(Boolean)), ""];
  const position = ({ live }: PlannedPrune): number =>
    namespaces.indexOf(live.metadata.namespace ?? "") * (kinds.length + 1) + kinds.indexOf(live.kind);
  return prunes.filter(({ action }) => action === "delete").sort((a, b) => position(a) - position(b));
}

interface ApplyResult {
  readonly plan: Plan;
  readonly prepared: PreparedPlan;
  readonly applying: Applying;
}

/** One line for each object. After a failure, only for those that are as the files say. */
function printLines(
  invocation: Invocation,
  { plan, prepared, applying }: ApplyResult,
  namesOnly: boolean,
): void {
  const { dryRun } = applying.options;
  const notDone = new Set(plan.changes.filter(({ state }) => !dryRun && state !== "done").map(keyOfChange));
  const verbOf = ({ action }: PlannedObject): string => {
    if (applying.side === "server-side") return "serverside-applied";
    // Only the server can tell that nothing would change, so kubectl does not say so without asking.
    return VERB[dryRun === "client" && action === "unchanged" ? "update" : action];
  };
  const lines = [
    ...prepared.objects.map((each) => [each.ref, verbOf(each)] as const),
    ...prunedBy(prepared, applying).map(({ ref }) => [ref, "pruned"] as const),
  ]
    .filter(([ref]) => !notDone.has(keyOf(ref)))
    .map(([ref, verb]) => resourceName(ref) + (namesOnly ? "" : ` ${verb}${dryRun ? SUFFIX[dryRun] : ""}`));
  invocation.print(lines.join("\n"));
}

/** What the object is expected to be once the change is made. */
export function expectedOf(change: PlannedObject): KubeObject {
  if (!isWrite(change)) return change.live ?? change.manifest;
  // The dry-run of a create echoes the version that was sent as its precondition.
  return change.live ? change.after : withMetadata(change.after, { resourceVersion: undefined });
}

async function printObjects(
  { signal }: Invocation,
  { prepared, applying }: ApplyResult,
  printer: Printer,
  managedFields: boolean,
): Promise<void> {
  const applied = applying.options.dryRun
    ? prepared.objects.map(expectedOf)
    : await readBack(prepared, { signal });
  const pruned = prunedBy(prepared, applying).map(({ live }) => live);
  // A script may read any field back, so the copies of a Secret's values stay as kubectl prints them.
  const values = sensitiveValuesOf(prepared.manifests, () => []);
  const show = (object: KubeObject): KubeObject => shown(object, { managedFields, values });
  // A template's output ends as the template does, which may be without a line end.
  const text = printer(applied.map(show), pruned.map(show));
  // A script that reads a value with jsonpath gets it as it is.
  process.stdout.write(process.stdout.isTTY ? printableLines(text) : text);
}
