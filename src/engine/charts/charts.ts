// Where planning meets a chart's generated values. A run without charts loads none of the code for them.

import type { Connection } from "../../cluster/transport.js";
import type { SavedPlan } from "../../commands/plan-file.js";
import { rulesInForce } from "../../core/fields/field-rules.js";
import { type Chart, RENDERED } from "../../core/objects/chart.js";
import type { Manifest } from "../../core/objects/object.js";
import type { Plan } from "../../core/plan/plan.js";
import type { PlanHooks } from "../events.js";
import { readStack } from "../observe/read-stack.js";
import { interruptible, Session, stackOf } from "../session.js";
import type { Setting } from "./generated.js";

interface SettledCharts {
  readonly manifests: readonly Manifest[];
  /** Adds what a plan says about generated values. */
  annotate(plan: Plan): Plan;
}

const planned = new WeakSet<Chart>();

const chartsOf = (manifests: readonly Manifest[]): Chart[] =>
  manifests.flatMap((each) => each[RENDERED]?.chart ?? []);

/** A program may plan one reading twice, and the second plan must not get the passwords of the first. */
export async function withUnusedRenders(manifests: readonly Manifest[]): Promise<readonly Manifest[]> {
  const charts = chartsOf(manifests);
  const isUsed = charts.some((chart) => planned.has(chart));
  for (const chart of charts) planned.add(chart);
  return isUsed ? (await import("./generated.js")).renderedAnew(manifests) : manifests;
}

/** The manifests with the generated values that the cluster has. Those of a `saved` plan have them already. */
export async function settleCharts(
  given: readonly Manifest[],
  setting: Setting,
  saved?: Plan,
): Promise<SettledCharts> {
  if (!saved && !setting.options.regenerate?.length && chartsOf(given).length === 0)
    return { manifests: given, annotate: (plan) => plan };
  const { expiryWarnings, withFindings, withSavedFindings } = await import("../../core/generated/report.js");
  if (saved) return { manifests: given, annotate: (plan) => withSavedFindings(plan, saved) };
  const { withGeneratedValues } = await import("./generated.js");
  const { manifests, findings } = await withGeneratedValues(given, setting);
  const shown = findings.filter(({ picked }) => picked);
  for (const warning of expiryWarnings(shown)) setting.session.warn(warning);
  return { manifests, annotate: (plan) => withFindings(plan, shown) };
}

/** A saved plan's sources as they were read again, with the generated values that the cluster or the plan has. */
export async function asSaved(
  connection: Connection,
  saved: SavedPlan,
  sources: readonly Manifest[],
  hooks: PlanHooks = {},
): Promise<readonly Manifest[]> {
  if (chartsOf(sources).length === 0) return sources;
  const { options, binding } = saved;
  const { withSavedValues } = await import("../../core/generated/saved.js");
  const { withGeneratedValues } = await import("./generated.js");
  // The plan that follows reports on the lock, so this session says nothing.
  const session = new Session(connection, { signal: hooks.signal });
  const { manifests, findings } = await interruptible(
    hooks,
    readStack(session, stackOf(connection, options), options, hooks.lockTimeoutMs).then((stackState) =>
      withGeneratedValues(sources, {
        ...stackState,
        session,
        options: { ...options, ...rulesInForce(options, stackState.record?.index.rules) },
        namespace: binding.namespace,
      }),
    ),
  );
  return withSavedValues(manifests, findings, saved.manifests);
}
