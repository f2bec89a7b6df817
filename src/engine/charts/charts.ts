// Where planning meets a chart's generated values. A run without charts loads none of the code for them.

import { type Chart, chartsOf, type Manifest } from "../../core/objects/object.js";
import type { Plan } from "../../core/plan/plan.js";
import type { Setting } from "./generated.js";

export interface SettledCharts {
  readonly manifests: readonly Manifest[];
  /** Adds what a plan says about generated values. */
  annotate(plan: Plan): Plan;
}

const planned = new WeakSet<Chart>();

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
