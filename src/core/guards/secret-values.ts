import { FROM_CLUSTER } from "../fields/owned-fields.js";
import type { Policy } from "../fields/policy.js";
import { entries, own } from "../objects/json.js";
import { ownersAt, ownsStringData } from "../objects/managed-fields.js";
import { kindOf, type Manifest } from "../objects/object.js";
import { pathText, startsWith } from "../objects/path.js";
import type { PlannedWrite } from "../plan/change.js";
import { classOf } from "../rules/managers.js";

/** The keys of a Secret whose value the change overwrites or removes. A conflict needs consent of its own. */
export function replacedKeys({ live, after, fields }: PlannedWrite, policy: Policy): string[] {
  if (!live || !policy.protectsSecretValues || kindOf(live) !== "Secret") return [];
  const conflicts = fields.filter(({ conflict }) => conflict);
  return entries(live.data)
    .filter(([key, value]) => value && value !== own(after.data, key))
    .map(([key]) => key)
    .filter((key) => !conflicts.some(({ segments }) => startsWith(["data", key], segments)));
}

/**
 * The replaced values that did not come from our files, and so may exist nowhere else: `data.password (set by helm)`.
 * `last` is the Secret as the stack's last run stated it, if that is known.
 */
export function foreignValues(change: PlannedWrite, policy: Policy, last?: Manifest): string[] {
  const { live } = change;
  if (!live) return [];
  // `adopt` makes us the manager of values that no file has stated.
  const adopted = last?.source.file === FROM_CLUSTER.file;
  return replacedKeys(change, policy).flatMap((key) => {
    const owners = ownersAt(live, ["data", key]);
    const others = owners.filter((entry) => entry.manager !== policy.manager && classOf(entry) !== "nobody");
    // Applying `stringData` changes a value without taking it from its manager.
    const managed = owners.some(({ manager }) => manager === policy.manager) && !others.some(ownsStringData);
    const stated = own(last?.object.data, key) === own(live.data, key);
    if (!adopted && (managed || stated)) return [];
    const writer = others[0]?.manager;
    return pathText(["data", key]) + (writer ? ` (set by ${writer})` : adopted ? " (adopted)" : "");
  });
}
