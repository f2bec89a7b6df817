import { HELM_HOOK, lifecycleHooksOf, runsOnSync } from "../../../core/objects/lifecycle-hooks.js";
import type { Manifest } from "../../../core/objects/object.js";
import { hookName } from "../../../core/plan/unsynced-hooks.js";
import type { Reading } from "../../reading.js";
import type { HelmSource } from "../../source.js";

/** Whether a rendered object goes to the planner. A hook that the source has not decided on is a problem. */
export function passesHookPolicy({ object, source }: Manifest, chart: HelmSource, reading: Reading): boolean {
  const hook = lifecycleHooksOf(object).find(({ annotation }) => annotation === HELM_HOOK);
  if (!hook) return true;
  if (chart.hooks === "skip" || hook.events.every((event) => event === "test")) return false;
  if (chart.hooks === "include") return true;
  const include = runsOnSync(hook) ? " or `hooks: include` to treat them as ordinary objects" : "";
  const message = `${hookName(object)} is a Helm hook (${hook.text}), and trueup runs no hooks; on the chart's source, set \`hooks: skip\` to leave them out${include}`;
  reading.problem({ message, source });
  return false;
}
