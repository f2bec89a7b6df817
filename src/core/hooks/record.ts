// What the record says about hooks, before a run's first write and after its last.
import { keyOf, type Ref } from "../objects/object.js";
import type { PlannedRun } from "../plan/request.js";
import type { Entry } from "../record/fingerprint.js";
import type { EndedRun } from "../record/next-record.js";
import type { HookState } from "../record/record.js";

export const startsHooks = ({ hooks }: PlannedRun): boolean => Boolean(hooks?.started.length);

export function distinctRefs(refs: readonly Ref[]): Ref[] {
  return [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()];
}

/** Nothing once the stack has neither a hook nor an object of one, so that its record can be of version 1 again. */
export function hookStateAfter(
  { hooks, prunes }: PlannedRun,
  { outcome, results }: Pick<EndedRun, "outcome" | "results">,
  members: readonly Entry[],
): HookState | undefined {
  if (!hooks) return undefined;
  const state = outcome === "applied" ? hooks.after : hooks.during;
  const made = new Set(hooks.started.filter(({ id }) => results.has(id)).map(({ change }) => change.key));
  const pruned = prunes.filter(({ key }) => results.get(key)?.state === "done" && !made.has(key));
  const gone = new Set([...pruned.map(({ key }) => key), ...members.map(keyOf)]);
  const objects = state.objects.filter((ref) => !gone.has(keyOf(ref)));
  return objects.length + hooks.stored.length > 0 ? { ...state, objects } : undefined;
}
