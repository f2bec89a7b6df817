import { ApiError, attempt } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { entries, equal, own } from "../../core/objects/json.js";
import { probeName } from "../../core/objects/marks.js";
import { type KubeObject, type Resource, withMetadata } from "../../core/objects/object.js";
import { rewriteAt } from "../../core/objects/pattern.js";
import { allocatedIn, allocationsOf } from "../../core/rules/carry-over.js";

/** The manifest without the addresses that the live object holds, which no second object could get. */
export function withoutAllocated(object: KubeObject, live: KubeObject | undefined): KubeObject {
  if (!live) return object;
  const held = allocationsOf(live);
  return rewriteAt(object, allocatedIn(object), (value) =>
    [value].flat().some((each) => held.includes(each)) ? undefined : value,
  );
}

/**
 * What a fresh create of the manifest would be, defaults and admission included, or nothing if the
 * server will not say. It answers only for a name that is free.
 */
export async function freshCopy(
  client: Client,
  resource: Resource,
  object: KubeObject,
  live: KubeObject | undefined,
): Promise<KubeObject | undefined> {
  const { name } = object.metadata;
  const spare = live ? probeName(name) : name;
  const copy = withMetadata(withoutAllocated(object, live), { name: spare });
  const answer = await attempt(client.quiet().create(addressOf(resource, copy), copy));
  return answer instanceof ApiError ? undefined : withMetadata(answer, { name });
}

/**
 * The manifest without the empty maps that the server would not store, if it has any. Where such a map
 * is immutable, as a frozen ConfigMap's `data` is, the server takes stating it for a change.
 */
export async function withoutUnstored(
  client: Client,
  resource: Resource,
  object: KubeObject,
  live: KubeObject,
): Promise<KubeObject | undefined> {
  const empty = entries(object).filter(([key, value]) => equal(value, {}) && own(live, key) === undefined);
  const fresh = empty.length > 0 && (await freshCopy(client, resource, object, live));
  const unstored = empty.filter(([key]) => fresh && own(fresh, key) === undefined).map(([key]) => [key]);
  return unstored.length > 0 ? rewriteAt(object, unstored, () => undefined) : undefined;
}
