// Saved plans as files, and the way back from one to its sources.
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { openPlan, type SavedPlan } from "../../commands/plan-file.js";
import { resumePlan, savePlan } from "../../commands/saved-plan.js";
import { type Config, type ConfigTarget, hasStack } from "../../config/target.js";
import { placed } from "../../config/variables.js";
import { inputError, messageOf } from "../../core/errors.js";
import { stringifyJson } from "../../core/objects/json.js";
import { decodeText } from "../../core/text.js";
import { hasSourceOf, redactSource } from "../../manifests/source.js";
import { printable, shellWord } from "../../render/escape.js";
import type { Flags } from "../flags/shared.js";
import type { Invocation } from "../invocation.js";
import { writePlanFile } from "./plan-out.js";
import { savedValues, withSavedSubstitutes, withSubstitutesSaved } from "./saved-variables.js";
import { readSources } from "./sources.js";
import { configFor, hasSources, type Target, targetOf } from "./target.js";
import type { Planner, TargetRun } from "./target-run.js";

/** A plan that cannot run is not saved. */
export async function save(run: TargetRun, file: string): Promise<void> {
  const { invocation, target, plan, prepared } = run;
  if (!prepared || plan.outcome !== "planned")
    return invocation.note(printable(`Not saved: ${file} is as it was.`));
  try {
    const origin = {
      sources: target.sources.map(redactSource),
      recursive: target.recursive,
      commit: await run.commit(),
    };
    writePlanFile(run, file, withSubstitutesSaved(await savePlan(prepared, origin), run, file));
    invocation.note(printable(`Saved. To carry it out: ${invocation.program} run ${shellWord(file)}`));
  } catch (error) {
    run.end(error);
  }
}

/** The target that the plan was made from, which has what the file must not: credentials and inline values. */
async function configTargetOf(
  invocation: Invocation,
  flags: Flags,
  { origin, plan }: SavedPlan,
): Promise<{ config: Config; configured: ConfigTarget } | undefined> {
  const fromFlags = origin.sources.some((source) => typeof source === "string");
  const config = fromFlags && flags.target === undefined ? undefined : await configFor(invocation, flags);
  if (!config && flags.target !== undefined) throw inputError("--target needs a trueup.yaml");
  if (!config) return undefined;
  const { chooseTargets } = await import("../../config/choose.js");
  const values = savedValues(origin);
  const fits = (configured: ConfigTarget): boolean =>
    hasStack(placed(configured, values, {}), plan.stack ?? "") &&
    (configured.context ?? plan.context) === plan.context &&
    stringifyJson(configured.sources.map(redactSource)) === stringifyJson(origin.sources);
  const found =
    flags.target === undefined ? config.targets.filter(fits) : chooseTargets(config, [flags.target], {});
  if (found.length > 1) {
    throw inputError(
      `this plan fits several targets; give --target with one of: ${found.map(({ name }) => name).join(", ")}`,
    );
  }
  return found[0] && { config, configured: found[0] };
}

/** The target that carries a saved plan out. Its sources are read only if the plan holds Secrets. */
export async function resume(
  invocation: Invocation,
  flags: Flags,
  file: string,
): Promise<{ target: Target; planner: Planner }> {
  const bytes = await readFile(resolve(invocation.cwd, file)).catch((error) => {
    throw inputError(`cannot read the plan: ${messageOf(error)}`);
  });
  const saved = openPlan(decodeText(bytes, file), file);
  const { origin } = saved;
  const from = await configTargetOf(invocation, flags, saved);
  const { sources, folder } = hasSources(flags)
    ? targetOf(invocation, flags)
    : from
      ? targetOf(invocation, flags, from)
      : { sources: origin.sources, folder: invocation.cwd };
  if (flags.dryRun === "client")
    throw inputError("a saved plan can only be checked by the server; use --dry-run=server");
  const stated: Target = {
    ...targetOf(invocation, flags, from),
    // The plan is bound to the cluster that it was made for.
    heedsPins: false,
    sources,
    folder,
    recursive: flags.recursive ?? origin.recursive,
    options: { ...saved.options, namespace: saved.binding.namespace },
  };
  const target = withSavedSubstitutes(stated, origin);
  const rollbackOnFailure = flags.rollbackOnFailure ?? from?.configured.rollbackOnFailure;
  const options = rollbackOnFailure ? { ...saved.options, rollbackOnFailure } : saved.options;
  const planner: Planner = async (connection, hooks, run) => {
    const reread = async (): ReturnType<typeof readSources> => {
      if (sources === origin.sources && sources.includes("-")) {
        throw inputError("this plan's Secrets came from standard input; give them again with -f");
      }
      if (sources === origin.sources && hasSourceOf(sources, "exec")) {
        throw inputError(
          "this plan's Secrets are read again, and a program is run only if trueup.yaml names it; give --config or --target",
        );
      }
      return readSources(run);
    };
    const resumed = await resumePlan(connection, { ...saved, options }, reread, hooks);
    run.commit = async () => origin.commit;
    return resumed;
  };
  return { target, planner };
}
