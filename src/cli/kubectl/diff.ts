import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inputError, messageOf, TrueupError } from "../../core/errors.js";
import type { KubeObject } from "../../core/objects/object.js";
import type { PreparedPlan } from "../../engine/plan.js";
import { shown } from "../../kubectl/print/printer.js";
import { inTemporaryFolder, temporaryFolder } from "../../manifests/sources/program.js";
import { toYaml } from "../../render/yaml.js";
import type { Invocation } from "../invocation.js";
import type { TargetRun } from "../targets/target-run.js";
import { expectedOf } from "./apply.js";
import type { KubectlFlags } from "./flags.js";
import { applyingOf, blocksIn, hasFailed, planFor } from "./request.js";

const DIFF_ERROR = 2;
/** When one of these guards blocks, `apply` has no result to compare, so kubectl fails too. */
const FATAL = ["conflict", "recreate"];

/** `apps.v1.Deployment.shop.web`. */
function fileName({ apiVersion, kind, metadata: { namespace = "", name } }: KubeObject): string {
  return [apiVersion.replace("/", "."), kind, namespace, name].join(".").replace(/[/\\]/g, "_");
}

function writeSides(
  { objects, prunes, sensitiveValues: values }: PreparedPlan,
  [live, merged]: Folders,
  managedFields: boolean,
): void {
  const write = (folder: string, name: string, object: KubeObject | undefined): void =>
    writeFileSync(join(folder, name), object ? toYaml(object) : "");
  for (const change of objects) {
    const [before, after, name] = [change.live, expectedOf(change), fileName(change.manifest)];
    write(
      live,
      name,
      before && shown(before, { managedFields, values, beside: { twin: after, side: "before" } }),
    );
    write(merged, name, shown(after, { managedFields, values, beside: { twin: before, side: "after" } }));
  }
  for (const change of prunes.filter(({ action }) => action === "delete"))
    write(live, fileName(change.live), shown(change.live, { managedFields, values }));
}

type Folders = readonly [live: string, merged: string];

/** kubectl puts the folders first, and passes on only plain words after them. */
function commandFor(run: TargetRun, folders: Folders): [string, string[]] {
  const [program, ...words] = run.invocation.env.KUBECTL_EXTERNAL_DIFF?.split(" ").filter(Boolean) ?? [];
  if (!program) return ["diff", ["-u", "-N", ...folders]];
  const isPlain = (word: string): boolean => /^[a-zA-Z0-9=-]+$/.test(word);
  for (const word of words.filter((each) => !isPlain(each)))
    run.warn({
      message: `KUBECTL_EXTERNAL_DIFF: ${word} is left out, as kubectl leaves it out. Put it in a script.`,
    });
  return [program, [...folders, ...words.filter(isPlain)]];
}

async function compare(run: TargetRun, prepared: PreparedPlan, managedFields: boolean): Promise<number> {
  const { env, signal } = run.invocation;
  const folders = [temporaryFolder("LIVE-"), temporaryFolder("MERGED-")] as const;
  const [program, args] = commandFor(run, folders);
  try {
    inTemporaryFolder(() => writeSides(prepared, folders, managedFields));
    const child = spawn(program, args, { env, signal, stdio: ["ignore", "inherit", "inherit"] });
    const [code, endedBy] = await once(child, "close");
    if (code === 0 || code === 1) return code;
    throw new Error(`it ended with ${code ?? endedBy}`);
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof TrueupError) throw cause;
    const advice = "Install diff, or name another program in KUBECTL_EXTERNAL_DIFF.";
    throw inputError(`${program} could not compare the objects: ${messageOf(cause)}. ${advice}`);
  } finally {
    for (const folder of folders) rmSync(folder, { recursive: true, force: true });
  }
}

export async function runDiff(invocation: Invocation, flags: KubectlFlags): Promise<number> {
  const applying = applyingOf(flags, true);
  const run = await planFor(invocation, flags, applying);
  const { prepared } = run;
  if (!prepared) return hasFailed(run, flags) ? DIFF_ERROR : 0;
  const blocks = blocksIn(prepared.plan, applying);
  const fatal = blocks.filter(({ guard }) => FATAL.includes(guard)).map(({ problem }) => problem);
  if (fatal.length > 0) throw new TrueupError("blocked", fatal);
  for (const { problem } of blocks) run.warn(problem);
  run.plan = { ...run.plan, errors: [] };
  const code = await compare(run, prepared, flags.showManagedFields === true);
  return hasFailed(run, flags) ? DIFF_ERROR : code;
}
