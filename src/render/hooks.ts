import { describe } from "../core/objects/object.js";
import type { Hook } from "../core/plan/plan.js";
import type { Row } from "./rows.js";

export const hookText = (hook: Hook): string => `${hook.event} hook ${describe(hook)}`;

export function hookRow(hook: Hook): Row {
  const blocks = (hook.blockedBy ?? []).map(({ reason }) => reason);
  const notes = [
    ...(blocks.length > 0 ? [`blocked: ${blocks.join("; ")}`] : []),
    ...(hook.event === "SyncFail" ? ["only if the run fails"] : []),
  ];
  return { depth: 0, mark: blocks.length > 0 ? "!" : ">", text: hookText(hook), notes };
}

/** The hooks that run before the changes, and all others. */
export function aroundChanges(hooks: readonly Hook[]): [before: Hook[], after: Hook[]] {
  const isBefore = ({ event }: Hook): boolean => /^pre/i.test(event);
  return [hooks.filter(isBefore), hooks.filter((hook) => !isBefore(hook))];
}
