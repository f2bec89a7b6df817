// kubectl's own ApplySets, kept so that kubectl can go on with them.

import type { Address, Client } from "../cluster/client.js";
import type { Discovery } from "../cluster/discovery.js";
import { unique } from "../core/collections.js";
import { inputError } from "../core/errors.js";
import { appliersOf } from "../core/fields/owned-fields.js";
import {
  APPLYSET_ID,
  applySetId,
  KINDS,
  NAMESPACES,
  PART_OF,
  parentAnnotations,
  RESOURCES,
  type Scope,
  scopeOf,
  TOOLING,
} from "../core/objects/marks.js";
import {
  describe,
  groupKind,
  type KubeObject,
  type Ref,
  type Resource,
  splitKind,
  withMetadata,
} from "../core/objects/object.js";
import type { Input } from "../core/plan/desired.js";
import type { Request } from "../core/plan/request.js";
import { KUBECTL_MANAGER } from "../core/rules/managers.js";
import { findLabelled, type Labelled } from "./label-selector.js";

export const PARENT_ANNOTATIONS = [TOOLING, KINDS, RESOURCES, NAMESPACES];

/** kubectl refuses a parent that names another tool, and does not read the version. */
const AS_KUBECTL = "kubectl/v0.0.0-trueup";

export interface Parent extends Address {
  readonly resource: Resource;
  readonly name: string;
  readonly id: string;
}

export const parentText = (parent: Parent): string => describe({ ...parent, kind: parent.resource.kind });

/** Reads `[RESOURCE[.GROUP]/]NAME`. */
export function parentOf(text: string, home: string, discovery: Discovery): Parent {
  const [, type = "secrets", name] = /^(?:([^/]+)\/)?([^/]+)$/.exec(text) ?? [];
  const resource = discovery.named(type);
  if (!name || !resource) {
    throw inputError(
      `--applyset ${text} names no parent. Write NAME for a Secret, or RESOURCE[.GROUP]/NAME with a kind that the cluster serves.`,
    );
  }
  const namespace = resource.namespaced ? home : "";
  return { resource, namespace, name, id: applySetId(name, namespace, resource.kind, resource.group) };
}

export const isPlain = ({ resource }: Parent): boolean =>
  ["Secret", "ConfigMap"].includes(groupKind(resource));

/** Throws unless kubectl would take this object, or its absence, as the parent. */
export function checkParent(parent: Parent, live: KubeObject | undefined): void {
  const tooling = live?.metadata.annotations?.[TOOLING];
  const refuse = (why: string): never => {
    throw inputError(`${parentText(parent)} ${why}. Name another parent with --applyset.`);
  };
  if (!live && !isPlain(parent)) refuse("does not exist, and only a Secret or ConfigMap is made as a parent");
  if (!live) return;
  if (!tooling || live.metadata.labels?.[APPLYSET_ID] !== parent.id)
    refuse("exists and is not an ApplySet's parent");
  if (tooling?.replace(/\/[^/]*$/, "") !== "kubectl") refuse(`is an ApplySet of ${tooling}, not of kubectl`);
}

/** The kinds and namespaces that the parent lists, with those of these members. */
export function widened(
  live: KubeObject | undefined,
  discovery: Discovery,
  members: readonly Ref[] = [],
): Scope {
  const listed = (key: string): string[] =>
    live?.metadata.annotations?.[key]?.split(",").filter(Boolean) ?? [];
  const older = listed(RESOURCES).flatMap((name) => discovery.named(name) ?? []);
  const { kinds, namespaces } = scopeOf(members);
  return {
    kinds: [
      ...(live?.metadata.annotations?.[KINDS] === undefined ? older.map(groupKind) : listed(KINDS)),
      ...kinds,
    ],
    namespaces: [...listed(NAMESPACES), ...namespaces],
  };
}

export function parentManifest(parent: Parent, scope: Scope, live?: KubeObject): KubeObject {
  const { resource, name, namespace, id } = parent;
  const annotations = parentAnnotations(
    scope,
    namespace,
    live?.metadata.annotations?.[TOOLING] ?? AS_KUBECTL,
  );
  const metadata = { name, namespace: namespace || undefined, labels: { [APPLYSET_ID]: id }, annotations };
  return { apiVersion: resource.apiVersion, kind: resource.kind, metadata };
}

/** The objects that carry the ApplySet's label. A listed kind whose CRD is gone has no objects. */
export async function findMembers(
  client: Client,
  discovery: Discovery,
  parent: Parent,
  scope: Scope,
): Promise<Labelled> {
  const kinds = unique(scope.kinds).map(splitKind);
  const { found, refusals } = await findLabelled(
    client,
    kinds.flatMap((kind) => discovery.preferred(kind) ?? []),
    unique([parent.namespace, ...scope.namespaces]).filter(Boolean),
    `${PART_OF}=${parent.id}`,
  );
  const unreachable = kinds
    .filter((kind) => !discovery.preferred(kind) && discovery.isUnavailable(kind.group))
    .map((kind) => ({ message: `${groupKind(kind)} cannot be listed: its API group is unavailable` }));
  return { found, refusals: [...refusals, ...unreachable] };
}

export function applySetOf({ inventory, options }: Request, discovery: Discovery): Parent | undefined {
  if (inventory.type !== "applyset") return undefined;
  const parent = parentOf(inventory.parent, options.namespace ?? "", discovery);
  if (parent.namespace || !parent.resource.namespaced) return parent;
  throw inputError("--applyset needs -n, for the namespace of the parent");
}

/** The input with the ApplySet's label on each desired object. */
export function withApplySetLabel(input: Input, id: string): Input {
  const labelled = (object: KubeObject): KubeObject =>
    withMetadata(object, { labels: { ...object.metadata.labels, [PART_OF]: id } });
  const problems = input.desired
    .filter(({ manifest }) => manifest.metadata.labels?.[PART_OF] !== undefined)
    .map(({ ref, source }) => ({
      message: `${describe(ref)}: --applyset sets the label ${PART_OF}. Remove it from the file.`,
      source,
    }));
  return {
    ...input,
    desired: input.desired.map((each) => ({ ...each, manifest: labelled(each.manifest) })),
    asWritten: new Map([...input.asWritten].map(([key, object]) => [key, labelled(object)])),
    problems: [...input.problems, ...problems],
  };
}

export async function findInApplySet(
  client: Client,
  discovery: Discovery,
  parent: Parent,
): Promise<Labelled> {
  const live = await client.get(parent);
  checkParent(parent, live);
  const { found, refusals } = await findMembers(client, discovery, parent, widened(live, discovery));
  const isCopy = (object: KubeObject): boolean => !appliersOf(object, ["metadata", "labels", PART_OF]);
  return {
    found: found.map((each) =>
      isCopy(each.live) ? { ...each, spared: "its label is a controller's copy" } : each,
    ),
    refusals,
  };
}

/**
 * An ApplySet's parent grows before the first write and shrinks after the last delete, so that a
 * run that is killed leaves nothing that the next one could not find.
 */
export async function updateParent(
  client: Client,
  {
    applySet: parent,
    input,
    discovery,
  }: { applySet: Parent | undefined; input: Input; discovery: Discovery },
  direction: "grow" | "shrink",
): Promise<void> {
  if (!parent) return;
  const live = await client.get(parent);
  const members = input.desired.map(({ ref }) => ref);
  const scope = direction === "shrink" ? scopeOf(members) : widened(live, discovery, members);
  const manifest = parentManifest(parent, scope, live);
  const stated = Object.entries(manifest.metadata.annotations ?? {});
  if (stated.every(([key, value]) => live?.metadata.annotations?.[key] === value)) return;
  await client.with({ manager: KUBECTL_MANAGER.applySet }).apply(parent, manifest, true);
}
