// Kinds that the cluster does not serve when the plan is made.

import { normalize } from "../objects/normalize.js";
import { groupOf, type KubeObject, type Ref, type Resource, refOf } from "../objects/object.js";
import { type Deferral, type Observed, unplanned } from "../plan/change.js";
import { type Draft, namesOf } from "./draft.js";

/** What is assumed of a kind that only a controller or an aggregated API can bring. */
export function assumedResource(
  { apiVersion, kind, metadata }: KubeObject,
  members: readonly Ref[],
): Resource {
  const group = groupOf(apiVersion);
  const member = members.find((each) => each.group === group && each.kind === kind);
  const namespaced = Boolean((member ?? metadata).namespace);
  return {
    group,
    apiVersion,
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced,
    verbs: [],
    subresources: [],
    aliases: [],
  };
}

/** The object as it is once the cluster has said what its kind is like. */
export function servedAs(observed: Observed, resource: Resource, defaultNamespace: string): Observed {
  const namespace = resource.namespaced ? observed.ref.namespace || defaultNamespace : "";
  const manifest = normalize(observed.manifest, resource, namespace);
  return { ...unplanned(observed), resource, manifest, ref: refOf(manifest) };
}

/** `resumes` says that the last run did not finish, so what it wrote may still be making the kind. */
export function pastMissingKind(observed: Observed, draft: Draft, resumes: boolean): Deferral | undefined {
  const counts = ({ key, unserved }: Observed): boolean => draft.changes(key) || (resumes && !unserved);
  const servers = draft.graph.targets(observed, "api-service").filter(counts);
  const before = servers.length > 0 ? servers : draft.before(observed, counts);
  if (before.length === 0) return undefined;
  const { apiVersion, kind } = observed.resource;
  return {
    reason: `needs its kind, which is to come with ${namesOf(before)}`,
    turn: "own",
    advice: `It was to come with ${namesOf(before)}. Check the controller that makes it, or correct "${kind}" and "${apiVersion}"`,
  };
}
