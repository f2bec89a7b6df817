// The way past a webhook, a conversion webhook or an aggregated API whose backend is down.

import { unique } from "../collections.js";
import { dig, entries, listAt, own, textAt } from "../objects/json.js";
import { describe, groupKind, keyOf, kindOf, type Resource } from "../objects/object.js";
import type { Deferral, Observed, PlannedPrune } from "../plan/change.js";
import { API_SERVICE, definedKind, definesKind } from "../rules/kinds.js";
import { keepMarker } from "../rules/markers.js";
import { podTemplateOf, referencesOf } from "../rules/references.js";
import {
  denyingPolicy,
  denyingWebhook,
  isBackendDown,
  isConversionFailure,
  type Refusal,
  serviceIn,
  unreachableWebhook,
} from "../rules/refusals.js";
import { destinationsOf, hasWebhook, inTheWay, webhooksOf, webhooksOver } from "../rules/webhooks.js";
import { type Draft, namesOf } from "./draft.js";

/** A desired object or a pruned one that has the server call a backend. */
type Caller = Observed | PlannedPrune;

/** A refused request. `about` is missing where it is the write of the stack's record. */
export interface RefusedRequest {
  readonly refusal: Refusal;
  readonly resource: Pick<Resource, "group" | "kind" | "plural" | "namespaced">;
  readonly about?: Observed | PlannedPrune;
}

const ROUTING = ["Endpoints", "EndpointSlice.discovery.k8s.io", "NetworkPolicy.networking.k8s.io"];

const isDeleted = (caller: Caller): caller is PlannedPrune => !("manifest" in caller);
const isWorkload = ({ ref }: Observed): boolean => ref.group === "apps" || groupKind(ref) === "Pod";

/** The stack's workloads behind these destinations. A URL does not say which, so any may be. */
export function workloadsAt(destinations: readonly string[], draft: Draft): Observed[] {
  const workloads = draft.observed.filter(isWorkload);
  if (destinations.some((each) => each.startsWith("https:"))) return workloads;
  const services = destinations.flatMap((key) => draft.get(key) ?? []);
  return workloads.filter((workload) =>
    services.some(({ ref, manifest }) => {
      const selector = entries(dig(manifest, "spec", "selector"));
      const labels = dig(podTemplateOf(workload.manifest)?.template, "metadata", "labels");
      const selected = selector.length > 0 && selector.every(([key, value]) => own(labels, key) === value);
      return selected && ref.namespace === workload.ref.namespace;
    }),
  );
}

/** The desired objects that a backend is made of: its Service, its workloads, and all that those run on. */
function partsOf(destinations: readonly string[], draft: Draft): Observed[] {
  const workloads = workloadsAt(destinations, draft);
  const core = [...destinations.flatMap((key) => draft.get(key) ?? []), ...workloads];
  const used = new Set(
    workloads.flatMap(({ manifest }) => referencesOf(manifest).map(({ to }) => keyOf(to))),
  );
  const namespaces = new Set(core.map(({ ref }) => ref.namespace));
  const isUsed = (kind: string, namespace = "", name = ""): boolean =>
    used.has(keyOf({ group: "", kind, namespace, name }));
  const around = draft.observed.filter(
    ({ key, ref, manifest }) =>
      used.has(key) ||
      (ROUTING.includes(groupKind(ref)) && namespaces.has(ref.namespace)) ||
      // A certificate that an operator turns into a Secret.
      isUsed("Secret", ref.namespace, textAt(manifest, "spec", "secretName")) ||
      listAt(manifest, "subjects").some((subject) =>
        isUsed("ServiceAccount", textAt(subject, "namespace") ?? ref.namespace, textAt(subject, "name")),
      ),
  );
  const parts = [...core, ...around];
  return unique([...parts, ...parts.flatMap((each) => draft.graph.targets(each, "lookup"))]);
}

/** The stack's objects that made the server place the call. Webhooks of two configurations can share a name. */
function callersOf({ refusal, resource }: RefusedRequest, draft: Draft): Caller[] {
  const webhook = unreachableWebhook(refusal);
  return draft.callers.filter(({ live }) => {
    if (!live) return false;
    if (webhook) return hasWebhook(live, webhook) && webhooksOver(live, resource).length > 0;
    if (isConversionFailure(refusal)) return definesKind(live) && definedKind(live) === groupKind(resource);
    return (
      kindOf(live) === API_SERVICE &&
      textAt(live, "spec", "group") === resource.group &&
      dig(live, "spec", "service")
    );
  });
}

const destinationsIn = (callers: readonly Caller[]): string[] =>
  unique(callers.flatMap(({ live }) => (live ? destinationsOf(live) : [])));

function adviceOn(caller: Caller | undefined, { refusal }: RefusedRequest): string {
  const webhook = unreachableWebhook(refusal);
  if (caller && webhook) return inTheWay(caller.ref);
  if (caller) return `The backend of ${describe(caller.ref)} is down. Repair it in the files, and run again`;
  return webhook
    ? `The webhook ${webhook} is in the way while its backend is down. To find its configuration: kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations -o 'custom-columns=KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name'`
    : "";
}

/** Names what is in the way of a request that failed for a backend, and the command that frees it. */
export function backendAdvice(request: RefusedRequest, draft: Draft): string {
  return isBackendDown(request.refusal) ? adviceOn(callersOf(request, draft)[0], request) : "";
}

/** Whether the webhook belongs to the stack, so that nothing but a repair can help. */
export function isOwnBackend(request: RefusedRequest, draft: Draft): boolean {
  return isBackendDown(request.refusal) && callersOf(request, draft).length > 0;
}

/** What this plan does about the backend that the request failed for, if it does anything. */
export function pastBackend(request: RefusedRequest, draft: Draft): Deferral | undefined {
  const { refusal, resource, about } = request;
  if (!isBackendDown(refusal)) return undefined;
  const named = callersOf(request, draft);
  const [caller] = named;
  const destinations = caller ? destinationsIn(named) : [serviceIn(refusal.message) ?? []].flat();
  // The server names only the first webhook that fails. Others of the same backend are down too.
  const alike = draft.callers.filter(
    ({ live }) =>
      live && webhooksOf(live).length > 0 && destinationsOf(live).some((each) => destinations.includes(each)),
  );
  const callers = unique([...named, ...alike]);
  const workloads = draft
    .once(`workloads ${destinations}`, () => workloadsAt(destinations, draft))
    .map(({ key }) => key);
  const backend = { workloads, advice: adviceOn(caller, request) };

  const leaving = unique([
    ...callers,
    ...draft.callers.filter(({ live }) => webhooksOver(live, resource).length > 0),
  ])
    .filter(isDeleted)
    .filter(({ live }) => webhooksOf(live).length > 0);
  const reason = "its backend is down";
  const deletes = leaving.map(({ key }) => ({ key, reason, interrupts: false }));

  const staying = callers.filter((each): each is Observed => !isDeleted(each));
  const edited = staying.filter(({ key }) =>
    draft.write(key)?.fields.some(({ segments }) => segments[0] !== "metadata"),
  );
  // An edited webhook may lead to another backend.
  const targets = unique([...destinations, ...edited.flatMap(({ manifest }) => destinationsOf(manifest))]);
  const changing = draft.once(`parts ${targets}`, () =>
    partsOf(targets, draft).filter(({ key }) => draft.changes(key)),
  );
  // New rules repair nothing. They help only the kinds that they leave out.
  const mended = edited.filter(({ key }) =>
    draft.write(key)?.fields.some(({ segments }) => segments[0] !== "metadata" && segments[2] !== "rules"),
  );
  const isSpared = (kind: RefusedRequest["resource"]): boolean =>
    edited.some(({ live }) => webhooksOf(live).length > 0) &&
    staying.every(({ manifest }) => webhooksOver(manifest, kind).length === 0);
  const isStuck = (each: Observed): boolean => {
    if (draft.withoutPods.has(each.key)) return true;
    const own = draft.refusals.get(each.key);
    return own !== undefined && isBackendDown(own) && !isSpared(each.resource);
  };
  const repairs = [...changing.filter((each) => !isStuck(each)), ...mended];
  const ahead = (objects: readonly Observed[]): string[] => {
    const keys = objects.map(({ key }) => key);
    return [
      ...keys,
      ...draft
        .dependenciesOf(keys)
        .filter((each) => !isStuck(each))
        .map(({ key }) => key),
    ];
  };

  const remaining = staying.filter(({ live }) => webhooksOver(live, resource).length > 0);
  if (
    named.some((each) => isDeleted(each) && leaving.includes(each)) &&
    (remaining.length === 0 || repairs.length === 0)
  )
    return {
      reason: `needs ${namesOf(leaving)} deleted first`,
      deletes,
      backend: { ...backend, workloads: [] },
    };

  // The backend cannot come up without a write that its own webhook refuses.
  const known = targets.every((each) => !each.startsWith("https:"));
  const isEssential = (each: Observed): boolean =>
    !each.live || (known && (isWorkload(each) || targets.includes(each.key)));
  const stuck = changing.filter(isStuck);
  // Only a record can list a new object, so none is created while the record cannot be written.
  const unlisted =
    about || isSpared(resource) ? [] : repairs.filter(({ live, adopting }) => !live || adopting);
  const blocksRepair =
    mended.length === 0 && (repairs.length === 0 ? stuck.length > 0 : stuck.some(isEssential));
  const webhooks = staying.filter(
    ({ live, adopting }) => live && webhooksOf(live).length > 0 && !adopting && !keepMarker(live),
  );
  if (blocksRepair || unlisted.length > 0) {
    if (webhooks.length === 0) return undefined;
    const why = `its backend is down, and it stands in the way of ${namesOf([...stuck, ...unlisted])}`;
    const aside = webhooks.map(({ key }) => ({
      key,
      reason: why,
      interrupts: true,
      returnsAfter: workloads,
    }));
    const isRepair = !about || changing.some(({ key }) => key === about.key);
    const all = { deletes: [...deletes, ...aside], backend };
    // Whatever is no repair waits for the webhook to be back, so that it is admitted like any other write.
    return isRepair
      ? { ...all, reason: `needs ${namesOf(webhooks)} out of the way`, turn: "own" }
      : {
          ...all,
          reason: `needs ${namesOf(changing)} first`,
          after: [...ahead(changing), ...webhooks.map(({ key }) => key)],
        };
  }
  if (isSpared(resource))
    return { reason: `needs ${namesOf(edited)} first`, after: ahead(edited), deletes, backend };
  if (repairs.length === 0) return undefined;
  const whose = caller ? describe(caller.ref) : "a backend that the server calls";
  return {
    reason: `${whose} does not answer, and needs ${namesOf(repairs)} first`,
    // An edit of the webhook may do no more than let the backend's repair through.
    after: ahead([...repairs, ...(mended.length > 0 ? stuck.filter(({ key }) => key !== about?.key) : [])]),
    deletes,
    backend,
  };
}

/** A webhook or a policy that says no, and that has left the files. It is in force until it goes. */
export function pastLeavingPolicy({ refusal, resource }: RefusedRequest, draft: Draft): Deferral | undefined {
  const [webhook, policy] = [denyingWebhook(refusal), denyingPolicy(refusal)];
  const deniers = draft.deletes.filter(
    ({ key, live }) => policy.includes(key) || (webhook && hasWebhook(live, webhook)),
  );
  if (deniers.length === 0) return undefined;
  const reason = `it refuses a ${resource.kind} of this run`;
  const deletes = deniers.map(({ key }) => ({ key, reason, interrupts: true }));
  return { reason: `needs ${namesOf(deniers)} deleted first`, deletes };
}
