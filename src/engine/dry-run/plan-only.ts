import { ApiError, unless } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { userOf } from "../../cluster/identity.js";
import type { Policy } from "../../core/fields/policy.js";
import { predict } from "../../core/fields/predict.js";
import { textAt } from "../../core/objects/json.js";
import { isWrite, type Observed, type PlannedObject } from "../../core/plan/change.js";
import { accountOf, NOT_DRY_RUN, POLICIES, policyName } from "../../core/rbac/plan-only.js";
import { RBAC_GROUP } from "../../core/rules/kinds.js";

const answers = new WeakMap<Client, Promise<boolean>>();

async function hasPolicy(client: Client): Promise<boolean> {
  const account = accountOf((await userOf(client)).name);
  const address = account && { resource: POLICIES, namespace: "", name: policyName(account) };
  return Boolean(address && (await unless([403], client.get(address))));
}

/**
 * Whether a dry-run was refused because the user is a plan-only account, which by design lacks the right.
 * For any other user the refusal stands, since the real write would meet it too.
 */
export async function isDeniedToPlanOnly(client: Client, refusal: unknown): Promise<boolean> {
  if (!(refusal instanceof ApiError) || refusal.status !== 403) return false;
  if (!/cannot (?:create|update|patch|delete) resource/.test(refusal.message)) return false;
  const answer = answers.get(client) ?? hasPolicy(client.quiet());
  answers.set(client, answer);
  return answer;
}

/** The change as far as it can be told without a dry-run. The account that runs the plan makes that one. */
export function unverifiedChange(observed: Observed, policy: Policy): PlannedObject {
  const change = predict(observed, policy, { by: "later", reason: NOT_DRY_RUN });
  const { live, manifest, ref } = observed;
  const rebinds =
    live &&
    ref.group === RBAC_GROUP &&
    ["kind", "name"].some((key) => textAt(live, "roleRef", key) !== textAt(manifest, "roleRef", key));
  return rebinds && isWrite(change)
    ? { ...change, action: "recreate", reason: "roleRef cannot be changed" }
    : change;
}
