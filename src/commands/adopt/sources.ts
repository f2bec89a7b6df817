// The deployments that `adopt` can take over.

import type { Discovery } from "../../cluster/discovery.js";
import { inputError, TrueupError } from "../../core/errors.js";
import { appliersOf } from "../../core/fields/owned-fields.js";
import { entries, textAt } from "../../core/objects/json.js";
import { ownersAt } from "../../core/objects/managed-fields.js";
import { APPLYSET_ID, PART_OF, RECORD_TYPE } from "../../core/objects/marks.js";
import {
  describe,
  groupKind,
  type KubeObject,
  keyOf,
  type ManagedFieldsEntry,
  refOf,
} from "../../core/objects/object.js";
import { parseSelector } from "../../core/objects/selector.js";
import type { PlannedPrune } from "../../core/plan/change.js";
import type { PruneCandidate } from "../../core/plan/snapshot.js";
import { TRANSIENT_KINDS } from "../../core/rules/kinds.js";
import { HELM } from "../../core/rules/markers.js";
import { ObjectReader } from "../../engine/observe/reader.js";
import type { Session } from "../../engine/session.js";
import {
  checkParent,
  findMembers,
  isPlain,
  PARENT_ANNOTATIONS,
  parentOf,
  parentText,
  widened,
} from "../../inventory/applyset.js";
import { findLabelled } from "../../inventory/label-selector.js";

export type AdoptSource =
  | { readonly applySet: string }
  | { readonly helmRelease: string }
  /** `everywhere` looks in every namespace, and at cluster-scoped kinds. */
  | { readonly selector: string; readonly everywhere?: boolean };

/** A live deployment of another tool's. */
interface Deployed {
  readonly name: string;
  /** Each object that carries the tool's markers. One without `appliers` was not put there by the tool. */
  readonly objects: readonly (PruneCandidate & {
    readonly appliers: readonly ManagedFieldsEntry[] | undefined;
    /** Labels that the tool wrote of its own accord, as its input had them. Null removes one. */
    readonly labels?: Readonly<Record<string, string | null>>;
  })[];
  /** The annotations by which the tool marks the objects as its own. */
  readonly toolAnnotations?: Readonly<Record<string, string>>;
  /** The changes that make the old tool forget the objects. */
  readonly retired: readonly PlannedPrune[];
}

interface Search {
  readonly session: Session;
  readonly discovery: Discovery;
  readonly namespace: string;
}

export function findDeployed(source: AdoptSource, search: Search): Promise<Deployed> {
  if ("applySet" in source) return fromApplySet(source.applySet, search);
  if ("helmRelease" in source) return fromHelm(source.helmRelease, search);
  return fromSelector(source.selector, source.everywhere ?? false, search);
}

async function fromApplySet(text: string, { session, discovery, namespace }: Search): Promise<Deployed> {
  const parent = parentOf(text, namespace, discovery);
  const live = await session.client.get(parent);
  if (!live) {
    const message = `there is no ApplySet ${text}: ${parentText(parent)} does not exist. Give its namespace with -n.`;
    throw inputError(message);
  }
  checkParent(parent, live);
  const { found, refusals } = await findMembers(session.client, discovery, parent, widened(live, discovery));
  if (refusals.length > 0) throw new TrueupError("server", refusals);

  const retired = {
    ref: refOf(live),
    key: keyOf(refOf(live)),
    resource: parent.resource,
    live,
    reason: "the old ApplySet's parent",
  };
  const annotations = Object.fromEntries(PARENT_ANNOTATIONS.map((key) => [key, null]));
  const patch = { metadata: { labels: { [APPLYSET_ID]: null }, annotations } };
  const disposable = isPlain(parent) && [live.data, live.binaryData].flatMap(entries).length === 0;
  return {
    name: `ApplySet ${text}`,
    objects: found.map((each) => ({
      ...each,
      appliers: appliersOf(each.live, ["metadata", "labels", PART_OF]),
    })),
    retired: [disposable ? { ...retired, action: "delete" } : { ...retired, action: "untrack", patch }],
  };
}

async function fromHelm(release: string, { session, discovery, namespace }: Search): Promise<Deployed> {
  const { findRevisions, renderedBy } = await import("./helm.js");
  const revisions = await findRevisions(session.client, discovery, release, namespace);
  const rendered = renderedBy(revisions, namespace, discovery);
  const found = await new ObjectReader(session.client, undefined).find(rendered);
  const toolAnnotations = { [HELM.release]: release, [HELM.namespace]: namespace };
  const markers = Object.entries(toolAnnotations).map(([key, value]) => ({
    path: ["metadata", "annotations", key],
    value,
  }));
  const isInRelease = (live: KubeObject): boolean =>
    markers.every(({ path, value }) => textAt(live, ...path) === value);

  const objects = rendered.flatMap(({ ref, resource, managedBy }) => {
    const live = found.get(keyOf(ref));
    if (live instanceof Error) throw new TrueupError("server", `${describe(ref)}: ${live.message}`);
    if (!live || !isInRelease(live)) return [];
    // Programs that embed Helm write under names of their own.
    const appliers = [...(appliersOf(live) ?? []), ...markers.flatMap(({ path }) => ownersAt(live, path))];
    const labels =
      live.metadata.labels?.[HELM.managedBy] === "Helm" ? { [HELM.managedBy]: managedBy } : undefined;
    return { key: keyOf(ref), resource, live, appliers, labels };
  });
  const reason = `a revision of the Helm release ${release}`;
  const retired = revisions.map(
    ({ key, resource, live }): PlannedPrune => ({
      key,
      ref: refOf(live),
      resource,
      live,
      action: "delete",
      reason,
    }),
  );
  return { name: `Helm release ${namespace}/${release}`, objects, toolAnnotations, retired };
}

/** A stack's record and a Helm revision are about a deployment, and no part of one. */
function isBookkeeping({ type, metadata }: KubeObject): boolean {
  return type === RECORD_TYPE || metadata.name.startsWith(HELM.revision);
}

async function fromSelector(
  selector: string,
  everywhere: boolean,
  { session, discovery, namespace }: Search,
): Promise<Deployed> {
  if (parseSelector(selector).length === 0) throw inputError("-l is empty, and would select everything");
  const kinds = discovery
    .all()
    .filter(({ verbs }) => ["list", "patch", "delete"].every((verb) => verbs.includes(verb)))
    .filter(
      (resource) => (everywhere || resource.namespaced) && !TRANSIENT_KINDS.includes(groupKind(resource)),
    );
  const { found, refusals } = await findLabelled(
    session.client,
    kinds,
    [everywhere ? "" : namespace],
    selector,
  );
  const unknown = [...refusals.map(({ message }) => message.split(" ")[0]), ...discovery.unavailable];
  if (unknown.length > 0)
    session.warn(`these cannot be listed, so none of them is adopted: ${unknown.join(", ")}`);
  return {
    name: `-l ${selector}${everywhere ? "" : ` in namespace ${namespace}`}`,
    objects: found
      .filter(({ live }) => !isBookkeeping(live))
      .map((each) => ({ ...each, appliers: appliersOf(each.live) })),
    retired: [],
  };
}
