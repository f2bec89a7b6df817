import { isObject, type Json, own, textAt } from "./json.js";
import type { KubeObject } from "./object.js";

/**
 * The pod template annotation that `restartStale` counts in. A count, unlike a time, comes out the same when a
 * reviewed plan is made again, and unlike a digest it says nothing of a Secret.
 */
export const RESTARTS = "trueup/restarts";

export function restartsOf(workload: KubeObject | undefined): number {
  return (
    Number.parseInt(textAt(workload, "spec", "template", "metadata", "annotations", RESTARTS) ?? "", 10) || 0
  );
}

export function withRestartCount(workload: KubeObject, count: number): KubeObject {
  const put = (value: Json | undefined, [key, ...rest]: readonly string[]): Json =>
    key === undefined ? `${count}` : { ...(isObject(value) && value), [key]: put(own(value, key), rest) };
  return put(workload, ["spec", "template", "metadata", "annotations", RESTARTS]) as KubeObject;
}
