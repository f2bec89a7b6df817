import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import type { Discovery } from "../../cluster/discovery.js";
import { groupBy, mapPool } from "../../core/collections.js";
import { groupKind, type KubeObject } from "../../core/objects/object.js";
import type { PlannedChange } from "../../core/plan/change.js";
import { admitsDeletesOf, mayDeleteAnyName } from "../../core/rules/delete-checks.js";

/** Fewer deletes than this take one round trip, and finding out which are alike would take longer. */
const MIN_DELETES = 32;
/** A rules review costs the server about as much as this many dry-runs. */
const MIN_IN_NAMESPACE = 8;

const ADMISSION = [
  "MutatingWebhookConfiguration",
  "ValidatingWebhookConfiguration",
  "ValidatingAdmissionPolicy",
];
const RULES_REVIEWS = {
  apiVersion: "authorization.k8s.io/v1",
  kind: "SelfSubjectRulesReview",
  plural: "selfsubjectrulesreviews",
  namespaced: false,
};

/** Where there are many deletes: those that follow the first of their kind in their namespace. */
export function repeatedDeletes(changes: readonly PlannedChange[]): Set<PlannedChange> {
  const deletes = changes.filter(({ action, ref }) => action === "delete" && ref.namespace);
  const repeats = [...groupBy(deletes, ({ ref }) => ref.namespace).values()]
    .map((inNamespace) =>
      [...groupBy(inNamespace, ({ ref }) => groupKind(ref)).values()].flatMap((alike) => alike.slice(1)),
    )
    .filter(({ length }) => length >= MIN_IN_NAMESPACE)
    .flat();
  return new Set(repeats.length >= MIN_DELETES ? repeats : []);
}

/**
 * The repeats that need no dry-run of their own, because that of the first proves the same: no webhook or
 * policy looks at such deletes, and the right to delete does not go by name.
 */
export async function provenByFirst(
  repeats: ReadonlySet<PlannedChange>,
  client: Client,
  discovery: Discovery,
): Promise<Set<PlannedChange>> {
  if (repeats.size === 0) return new Set();
  const quiet = client.quiet();
  const { apiVersion, kind } = RULES_REVIEWS;
  const [admission, permitted] = await Promise.all([
    admissionObjects(quiet, discovery),
    mapPool(
      [...groupBy(repeats, ({ ref }) => ref.namespace)],
      client.connection.concurrency,
      async ([namespace, deletes]) => {
        const address = { resource: RULES_REVIEWS, namespace: "" };
        const review = await attempt(quiet.create(address, { apiVersion, kind, spec: { namespace } }));
        const kinds = [...groupBy(deletes, ({ ref }) => groupKind(ref)).values()];
        return kinds.filter(
          ([{ resource }]) => !(review instanceof ApiError) && mayDeleteAnyName(review, resource),
        );
      },
    ),
  ]);
  return new Set(
    permitted
      .flat()
      .filter(([{ resource }]) => admission?.every((each) => !admitsDeletesOf(each, resource)))
      .flat(),
  );
}

/** Every webhook configuration and validating policy, unless one of their kinds cannot be listed. */
async function admissionObjects(client: Client, discovery: Discovery): Promise<KubeObject[] | undefined> {
  const served = ADMISSION.flatMap(
    (kind) => discovery.preferred({ group: "admissionregistration.k8s.io", kind }) ?? [],
  );
  const lists = await Promise.all(
    served.map((resource) => attempt(client.list({ resource, namespace: "" }))),
  );
  const items = lists.flatMap((list) => (list instanceof ApiError ? [] : [list.items]));
  return served.length > 0 && items.length === served.length ? items.flat() : undefined;
}
