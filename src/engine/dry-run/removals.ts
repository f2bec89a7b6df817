import { ApiError, attempt, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import type { Discovery } from "../../cluster/discovery.js";
import { reviewAccess, selfReview } from "../../cluster/identity.js";
import { API_SERVICES } from "../../cluster/resources.js";
import { groupBy, mapPool } from "../../core/collections.js";
import { dig } from "../../core/objects/json.js";
import { groupKind, type KubeObject, type Resource } from "../../core/objects/object.js";
import { deletedBy, isPrune, type PlannedChange } from "../../core/plan/change.js";
import { admitsDeletesOf, mayDeleteAnyName } from "../../core/rules/delete-checks.js";
import { ADMISSION_GROUP, isBuiltInGroup } from "../../core/rules/kinds.js";
import type { Observing } from "../observe/observe.js";
import { isDeniedToPlanOnly } from "./plan-only.js";

/**
 * Checks each delete and untrack, so that a missing right or a policy stops the run before it starts.
 * Resolves to the keys of those that a plan-only account may not check.
 */
export async function checkRemovals(
  changes: readonly PlannedChange[],
  {
    session,
    discovery,
    problems,
    options,
  }: Pick<Observing, "session" | "discovery" | "problems" | "options">,
): Promise<string[]> {
  const { client } = session;
  const removals = changes.flatMap((change) => {
    const live = isPrune(change) ? change.live : deletedBy(change);
    return live && !live.metadata.deletionTimestamp
      ? { change, live, ref: change.ref, masked: change.masked }
      : [];
  });
  const checkDelete = deleteChecker(client);
  let done = 0;
  const unchecked: string[] = [];
  const accepted = new Set<string>();
  const check = async ({ change, live }: (typeof removals)[number]): Promise<void> => {
    const address = addressOf(change.resource, live);
    try {
      if (change.action === "untrack") {
        if (change.patch) await unless([404], client.mergePatch(address, change.patch));
      } else if (await checkDelete(change.resource, live)) accepted.add(collectionOf(change));
    } catch (error) {
      if (!(await isDeniedToPlanOnly(client, error))) throw error;
      unchecked.push(change.key);
    }
    session.progress("checking", ++done, removals.length);
  };
  const checkAll = (isDue: (change: PlannedChange) => boolean): Promise<unknown> =>
    problems.each(
      removals.filter(({ change }) => isDue(change)),
      session.width,
      check,
    );
  const repeats = repeatedDeletes(options.refresh ? [] : removals.map(({ change }) => change));
  const [proven] = await Promise.all([
    provenByFirst(repeats, client, discovery),
    checkAll((change) => !repeats.has(change)),
  ]);
  // A first delete that was refused, or whose object had gone, proves nothing.
  await checkAll(
    (change) => repeats.has(change) && !(proven.has(change) && accepted.has(collectionOf(change))),
  );
  return unchecked;
}

const collectionOf = ({ ref }: PlannedChange): string => `${groupKind(ref)}/${ref.namespace}`;

/**
 * Returns what throws the server's refusal to delete an object, or tells whether the server accepted it. Some aggregated
 * APIs ignore `dryRun` and really delete, so only kube-apiserver's own kinds and CRDs get a dry-run. For the rest,
 * the right is checked.
 */
export function deleteChecker(client: Client): (resource: Resource, live: KubeObject) => Promise<boolean> {
  const local = new Map<string, Promise<boolean>>();
  return async (resource, live) => {
    const known = local.get(resource.apiVersion) ?? isServedLocally(client, resource);
    local.set(resource.apiVersion, known);
    if (!(await known)) return checkRight(client, resource, live);
    // An object that has gone or changed meanwhile is dealt with when its turn comes.
    const answer = client.delete(addressOf(resource, live), { uid: live.metadata.uid ?? "" });
    return (
      (await unless(
        [404, 409],
        answer.then(() => true),
      )) ?? false
    );
  };
}

/** An APIService that cannot be read may be an aggregated API's. */
export async function isServedLocally(client: Client, { group, apiVersion }: Resource): Promise<boolean> {
  if (isBuiltInGroup(group)) return true;
  const name = apiVersion.split("/").reverse().join(".");
  const found = await attempt(client.get({ resource: API_SERVICES, namespace: "", name }));
  return found !== undefined && !(found instanceof ApiError) && !dig(found, "spec", "service");
}

async function checkRight(client: Client, { group, plural }: Resource, live: KubeObject): Promise<boolean> {
  const { namespace, name } = live.metadata;
  const verdict = await reviewAccess(client, { verb: "delete", group, resource: plural, namespace, name });
  // A review that is refused says nothing about the delete.
  if (dig(verdict, "allowed") !== false) return dig(verdict, "allowed") === true;
  const message = `it is forbidden: this user cannot delete resource "${plural}" in API group "${group}"`;
  throw new ApiError({ status: 403, body: JSON.stringify({ reason: "Forbidden", message }) });
}

/** Fewer deletes than this take one round trip, and finding out which are alike would take longer. */
const MIN_DELETES = 32;
/** A rules review costs the server about as much as this many dry-runs. */
const MIN_IN_NAMESPACE = 8;

const ADMISSION = [
  "MutatingWebhookConfiguration",
  "ValidatingWebhookConfiguration",
  "ValidatingAdmissionPolicy",
];

/** Where there are many deletes: those that follow the first of their kind in their namespace. */
function repeatedDeletes(changes: readonly PlannedChange[]): Set<PlannedChange> {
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
async function provenByFirst(
  repeats: ReadonlySet<PlannedChange>,
  client: Client,
  discovery: Discovery,
): Promise<Set<PlannedChange>> {
  if (repeats.size === 0) return new Set();
  const quiet = client.quiet();
  const [admission, permitted] = await Promise.all([
    admissionObjects(quiet, discovery),
    mapPool(
      [...groupBy(repeats, ({ ref }) => ref.namespace)],
      client.connection.concurrency,
      async ([namespace, deletes]) => {
        const review = await attempt(
          selfReview(quiet, "authorization.k8s.io/v1", "SelfSubjectRulesReview", { namespace }),
        );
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
  const served = ADMISSION.flatMap((kind) => discovery.preferred({ group: ADMISSION_GROUP, kind }) ?? []);
  const lists = await Promise.all(
    served.map((resource) => attempt(client.list({ resource, namespace: "" }))),
  );
  const items = lists.flatMap((list) => (list instanceof ApiError ? [] : [list.items]));
  return served.length > 0 && items.length === served.length ? items.flat() : undefined;
}
