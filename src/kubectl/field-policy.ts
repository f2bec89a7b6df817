import type { FieldPolicy } from "../core/fields/policy.js";
import { DEFAULT_MANAGER, KUBECTL_CLIENT_SIDE, KUBECTL_MANAGER } from "../core/rules/managers.js";

export const KUBECTL_CLIENT: FieldPolicy = {
  mode: "merge",
  manager: DEFAULT_MANAGER,
  predecessors: KUBECTL_CLIENT_SIDE,
  atomicValues: "merge-maps",
  threeWayMerge: true,
  usesLastApplied: true,
  lastApplied: "write",
  sparesStackFields: true,
};

export const KUBECTL_SERVER: FieldPolicy = {
  ...KUBECTL_CLIENT,
  predecessors: [...KUBECTL_CLIENT_SIDE, KUBECTL_MANAGER.serverSide],
  endsClientSideApply: "before-conflicts",
  atomicValues: "replace",
  threeWayMerge: false,
  lastApplied: "renew",
  // Scripts apply an equal value in order to share it.
  writesOwnership: true,
};

export function fieldPolicyOf(serverSide: boolean, manager: string | undefined): FieldPolicy {
  if (!serverSide) return { ...KUBECTL_CLIENT, manager: manager ?? DEFAULT_MANAGER };
  if (!manager) return KUBECTL_SERVER;
  if (manager === KUBECTL_MANAGER.serverSide) return { ...KUBECTL_SERVER, manager, lastApplied: undefined };
  // A manager with a name of its own may state only a part of the object, beside other appliers.
  const named = { ...KUBECTL_SERVER, manager, lastApplied: "take-over" } as const;
  return manager === DEFAULT_MANAGER
    ? named
    : { ...named, predecessors: [], endsClientSideApply: "after-conflicts" };
}
