// Mutating webhooks come before validation, so one that is down or says no hides a schema error.

import { ApiError, attempt, type Cause } from "../../cluster/api-error.js";
import { CRDS } from "../../cluster/resources.js";
import { unique } from "../../core/collections.js";
import { predict } from "../../core/fields/predict.js";
import { applyConfiguration } from "../../core/fields/propose.js";
import { contentOf, type KubeObject, keyOf, withMetadata } from "../../core/objects/object.js";
import { isWrite, type Observed } from "../../core/plan/change.js";
import { isBuiltInGroup } from "../../core/rules/kinds.js";
import {
  denyingWebhook,
  isAllocated,
  isPolicyDenial,
  serviceNamespaceIn,
  unreachableWebhook,
} from "../../core/rules/refusals.js";
import { hasWebhook } from "../../core/rules/webhooks.js";
import type { Draft } from "../../core/stages/draft.js";
import { fieldOfDefault, isAboutValue, withObjectAsDefault } from "../../core/stages/schema-probe.js";
import { checkCreatable } from "../dry-run/recreate.js";
import type { Observing } from "../observe/observe.js";

/** What validation says of an object: nothing if it was not reached. */
type Probe = (object: KubeObject) => Promise<readonly Cause[] | undefined>;

/** The schema error that the object would meet once the webhook lets it pass, if the server can be made to tell. */
export async function hiddenFault(
  observed: Observed,
  refusal: ApiError,
  draft: Draft,
  context: Observing,
): Promise<ApiError | undefined> {
  const webhook = unreachableWebhook(refusal) ?? denyingWebhook(refusal);
  const owners = draft.callers.filter(({ live }) => hasWebhook(live, webhook));
  if (!webhook || (owners.length > 0 && owners.every(({ ref }) => ref.kind.startsWith("Validating"))))
    return undefined;
  const { policy } = context;
  const { live, resource } = observed;
  // A manifest that is merged need not be a whole object.
  const merged = policy.mode === "merge" && live && predict(observed, policy, { by: "none" });
  const body = merged && isWrite(merged) ? merged.after : applyConfiguration(observed, policy);
  const probes = [
    ...(await bySchema(observed, draft, context)),
    ...elsewhere(observed, refusal, draft, context),
  ];
  for (const probe of probes) {
    const causes = await probe(contentOf(body, resource));
    if (!causes) continue;
    // An update may keep what no new object could have.
    const kept = (causes.length > 0 && live && (await probe(contentOf(live, resource)))) || [];
    const faults = causes.filter(
      (cause) =>
        (isBuiltInGroup(resource.group) || isAboutValue(cause)) &&
        !kept.some(({ field }) => field === cause.field),
    );
    const message = faults.map(({ field, message }) => `${field}: ${message}`).join(", ");
    return faults.length > 0
      ? new ApiError({ status: 422, body: JSON.stringify({ message, reason: "Invalid" }) })
      : undefined;
  }
  return undefined;
}

function causesIn(answer: unknown): readonly Cause[] | undefined {
  if (!(answer instanceof ApiError)) return [];
  return answer.status === 422 && !isPolicyDenial(answer) && !isAllocated(answer) ? answer.causes : undefined;
}

const crdOf = ({ resource: { plural, group } }: Observed) => ({
  ...CRDS,
  namespace: "",
  name: `${plural}.${group}`,
});

/** A custom resource is held to the schema that its CRD has after this run. */
async function bySchema(observed: Observed, draft: Draft, { session }: Observing): Promise<Probe[]> {
  if (isBuiltInGroup(observed.resource.group)) return [];
  const client = session.client.quiet();
  const id = crdOf(observed);
  const crd = draft.get(keyOf(id))?.manifest ?? (await attempt(client.get({ ...id, resource: CRDS })));
  if (!crd || crd instanceof ApiError) return [];
  const probe: Probe = async (object) => {
    const body = withObjectAsDefault(crd, object);
    const causes = body && causesIn(await attempt(client.create({ resource: CRDS, namespace: "" }, body)));
    return causes?.flatMap((cause) => {
      const field = fieldOfDefault(cause.field);
      return field ? { ...cause, field } : [];
    });
  };
  return [probe];
}

/** A webhook's selectors may spare another namespace, above all its backend's, or the object without its labels. */
function elsewhere(observed: Observed, refusal: ApiError, draft: Draft, { session }: Observing): Probe[] {
  const { resource, ref, live } = observed;
  if (draft.changes(keyOf(crdOf(observed)))) return [];
  const others = resource.namespaced
    ? ["default", "kube-system", serviceNamespaceIn(refusal) ?? []].flat()
    : [];
  const changes = [
    ...unique(others)
      .filter((namespace) => namespace !== ref.namespace)
      .map((namespace) => ({ namespace })),
    ...(observed.manifest.metadata.labels ? [{ labels: {} }] : []),
  ];
  return changes.map((change) => async (object) => {
    const body = withMetadata(object, change);
    return causesIn(await attempt(checkCreatable(session.client.quiet(), observed, body, live)));
  });
}
