import { ApiError } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { type Discovery, discoverVersion } from "../../cluster/discovery.js";
import { groupBy, mapPool, unique } from "../../core/collections.js";
import {
  groupKind,
  groupOf,
  type KubeObject,
  kindOf,
  type Manifest,
  type Ref,
} from "../../core/objects/object.js";
import type { Kinds } from "../../core/plan/change.js";
import { definedBy, isBuiltInGroup } from "../../core/rules/kinds.js";
import { assumedResource } from "../../core/stages/unserved.js";

/** The kinds that the cluster serves now, and those that it will once the input's CRDs are written. */
export async function kindsFor(
  client: Client,
  discovery: Discovery,
  manifests: readonly Manifest[],
  members: readonly Ref[] = [],
): Promise<Kinds> {
  const objects = manifests.map(({ object }) => object);
  const defined = groupBy(objects.flatMap(definedBy), groupKind);
  const find = (object: KubeObject) =>
    defined.get(kindOf(object))?.find(({ apiVersion }) => apiVersion === object.apiVersion) ??
    discovery.exact(object.apiVersion, object.kind);

  const unknown = unique(objects.filter((object) => !find(object)).map(({ apiVersion }) => apiVersion));
  const wellFormed = unknown.filter((apiVersion) =>
    /^([a-z0-9][-.a-z0-9]*\/)?[a-z0-9][-a-z0-9]*$/.test(apiVersion),
  );
  await mapPool(wellFormed, client.connection.concurrency, async (apiVersion) => {
    const resources = await discoverVersion(client, apiVersion);
    if (!(resources instanceof ApiError))
      discovery.add(resources.filter(({ kind }) => !discovery.exact(apiVersion, kind)));
  });

  const strays = groupBy(unknown.length > 0 ? objects.filter((object) => !find(object)) : [], typeOf);
  const reasons = new Map<string, string>();
  for (const [type, [object]] of strays) reasons.set(type, await whyUnknown(object, discovery));

  return {
    exact: (object) => find(object) ?? reasons.get(typeOf(object)) ?? "",
    assumed: (object) => {
      const of = { group: groupOf(object.apiVersion), kind: object.kind };
      const isDown = discovery.unavailable.includes(object.apiVersion);
      // A kind that is known at another version, or that would be Kubernetes' own, is a slip.
      const isSlip =
        isBuiltInGroup(of.group) || defined.has(groupKind(of)) || (!isDown && discovery.preferred(of));
      return isSlip || !wellFormed.includes(object.apiVersion) ? undefined : assumedResource(object, members);
    },
    anyVersion: (of) => defined.get(groupKind(of))?.[0] ?? discovery.preferred(of),
  };
}

const typeOf = ({ apiVersion, kind }: KubeObject): string => `${apiVersion} ${kind}`;

async function whyUnknown({ apiVersion, kind }: KubeObject, discovery: Discovery): Promise<string> {
  if (discovery.unavailable.includes(apiVersion))
    return `the server for ${apiVersion} is unavailable. Check its APIService.`;
  const sameGroup = discovery.versions({ group: groupOf(apiVersion), kind });
  const elsewhere = sameGroup.length > 0 ? sameGroup : discovery.all().filter((each) => each.kind === kind);
  const start = `the cluster has no kind ${kind} in ${apiVersion}`;
  if (elsewhere.length > 0)
    return `${start}. It serves ${kind} in ${elsewhere.map((each) => each.apiVersion).join(", ")}.`;
  const { nearest } = await import("../../core/nearest.js");
  const similar = nearest(
    kind,
    discovery
      .all()
      .filter(({ group }) => group === groupOf(apiVersion))
      .map((each) => each.kind),
  );
  return similar
    ? `${start}. Did you mean ${similar}?`
    : `${start}. If it is a custom resource, add its CRD to the input.`;
}
