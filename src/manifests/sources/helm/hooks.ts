import { HELM_HOOK, hookAnnotationsOf } from "../../../core/objects/lifecycle-hooks.js";
import type { Manifest } from "../../../core/objects/object.js";
import { hookName } from "../../../core/plan/unsynced-hooks.js";
import type { Reading } from "../../reading.js";
import type { HelmSource } from "../../source.js";

/** Whether a rendered object goes to the planner. A test never does. */
export function passesHookPolicy({ object, source }: Manifest, chart: HelmSource, reading: Reading): boolean {
  const hook = hookAnnotationsOf(object).find(({ annotation }) => annotation === HELM_HOOK);
  if (!hook) return true;
  const isTest = hook.events.length > 0 && hook.events.every((event) => event === "test");
  if (chart.hooks === "skip" || isTest) return false;
  if (chart.hooks !== "refuse") return true;
  const message = `${hookName(object)} is a Helm hook (${hook.text}), and the chart's source has \`hooks: refuse\`; set \`hooks: run\` to run them or \`hooks: skip\` to leave them out`;
  reading.problem({ message, source });
  return false;
}
