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

/**
 * The deletes that need no dry-run of their own, because that of the first of their kind and namespace proves
 * the same: no webhook or policy looks at such deletes, and the right to delete does not go by name.
 */
export async function provenByAnother(
  prunes: readonly PlannedChange[],
  client: Client,
  discovery: Discovery,
): Promise<Set<PlannedChange>> {
  const deletes = prunes.filter(({ action, ref }) => action === "delete" && ref.namespace);
  const crowded = [...groupBy(deletes, ({ ref }) => ref.namespace)].filter(
    ([, all]) => all.length >= MIN_IN_NAMESPACE,
  );
  if (deletes.length < MIN_DELETES || crowded.length === 0) return new Set();

  const quiet = client.quiet();
  const { apiVersion, kind } = RULES_REVIEWS;
  const [admission, reviews] = await Promise.all([
    admissionObjects(quiet, discovery),
    mapPool(crowded, client.connection.concurrency, ([namespace]) =>
      attempt(
        quiet.create({ resource: RULES_REVIEWS, namespace: "" }, { apiVersion, kind, spec: { namespace } }),
      ),
    ),
  ]);
  return new Set(
    crowded.flatMap(([, inNamespace], index) => {
      const review = reviews[index];
      if (!admission || !review || review instanceof ApiError) return [];
      return [...groupBy(inNamespace, ({ ref }) => groupKind(ref)).values()].flatMap(
        ([{ resource }, ...others]) =>
          mayDeleteAnyName(review, resource) && !admission.some((each) => admitsDeletesOf(each, resource))
            ? others
            : [],
      );
    }),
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
