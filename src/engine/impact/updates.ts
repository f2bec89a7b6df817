// Reads what the guards need to know about updates. An update that can destroy nothing costs no request.

import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import type { Policy } from "../../core/fields/policy.js";
import type { UpdateFacts } from "../../core/guards/guard.js";
import { type PrunedFields, prunedFields } from "../../core/guards/pruned-fields.js";
import { foreignValues, replacedKeys } from "../../core/guards/secret-values.js";
import { keyOf, type Manifest } from "../../core/objects/object.js";
import { isPrune, type PlannedChange, type PlannedWrite } from "../../core/plan/change.js";
import { manifestsByKey } from "../../core/record/content.js";
import type { StackRecord } from "../../core/record/record.js";
import { narrowedSchemas } from "../../core/rules/crd-schemas.js";
import { latestContent } from "../../inventory/history.js";

export async function findUpdateFacts(
  all: readonly PlannedChange[],
  client: Client,
  policy: Policy,
  record: StackRecord | undefined,
): Promise<UpdateFacts> {
  const writes = all.filter((change): change is PlannedWrite => !isPrune(change));
  const [prunedFields, lastManifests] = await Promise.all([
    fieldsPrunedBy(writes, all, client),
    lastManifestsOf(writes, client, policy, record),
  ]);
  return { prunedFields, lastManifests };
}

/** Lists the objects of each CRD whose schema one of `targets` narrows. `all` are the plan's changes. */
export async function fieldsPrunedBy(
  targets: readonly PlannedChange[],
  all: readonly PlannedChange[],
  client: Client,
): Promise<Map<string, PrunedFields>> {
  const narrowing = targets.flatMap((planned) => {
    if (planned.action !== "update" || !planned.live) return [];
    const changes = narrowedSchemas(planned.live, planned.after);
    return changes.length > 0 ? { key: planned.key, crd: planned.live, changes } : [];
  });
  const found = await mapPool(narrowing, client.connection.concurrency, async ({ key, crd, changes }) => {
    const stored = await mapPool(changes, 1, async (change) => {
      const { resource } = change;
      const list = resource && (await attempt(client.quiet().list({ resource, namespace: "" })));
      return { change, objects: list instanceof ApiError ? undefined : list?.items };
    });
    return [key, prunedFields(crd, stored, all)] as const;
  });
  return new Map(found);
}

/** Field managers settle who wrote a Secret's value, unless they speak against us or the Secret was adopted. */
async function lastManifestsOf(
  writes: readonly PlannedWrite[],
  client: Client,
  policy: Policy,
  record: StackRecord | undefined,
): Promise<ReadonlyMap<string, Manifest>> {
  const replacing = writes.filter((change) => !change.adopting && replacedKeys(change, policy).length > 0);
  if (!record || replacing.length === 0) return new Map();
  const adopted = new Set(record.index.members.filter(({ adoptedIn }) => adoptedIn).map(keyOf));
  const isUnclear = (change: PlannedWrite): boolean =>
    adopted.has(change.key) || foreignValues(change, policy).length > 0;
  return manifestsByKey(replacing.some(isUnclear) ? await latestContent(client, record) : undefined);
}
