import { textAt } from "../../../core/objects/json.js";
import { describe, type Manifest, refOf } from "../../../core/objects/object.js";
import type { Reading } from "../../reading.js";
import type { HelmSource } from "../../source.js";

const TEST_HOOKS = ["test", "test-success", "test-failure"];

/** Whether a rendered object is to be written. A hook that the source has not decided on is a problem. */
export function passesHookPolicy({ object, source }: Manifest, chart: HelmSource, reading: Reading): boolean {
  const annotation = textAt(object.metadata.annotations, "helm.sh/hook");
  const hooks = annotation?.split(",").map((hook) => hook.trim().toLowerCase());
  if (!hooks) return true;
  if (chart.hooks === "skip" || hooks.every((hook) => TEST_HOOKS.includes(hook))) return false;
  if (chart.hooks === "include") return true;
  const message = `${describe(refOf(object))} is a Helm hook (${annotation}), and trueup runs no hooks; on the chart's source, set \`hooks: skip\` to leave them out or \`hooks: include\` to treat them as ordinary objects`;
  reading.problem({ message, source });
  return false;
}
