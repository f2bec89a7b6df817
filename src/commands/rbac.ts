import { ifListable } from "../cluster/api-error.js";
import type { Client } from "../cluster/client.js";
import { SECRETS } from "../cluster/resources.js";
import type { Connection } from "../cluster/transport.js";
import { groupBy, mapPool, unique } from "../core/collections.js";
import { inputError, TrueupError } from "../core/errors.js";
import { hookRef } from "../core/hooks/stated.js";
import { listAt, stringifyJson } from "../core/objects/json.js";
import {
  describe,
  groupKind,
  type KubeObject,
  keyOf,
  type Manifest,
  type Ref,
  refOf,
} from "../core/objects/object.js";
import { SENSITIVE_FIELDS } from "../core/objects/secrecy.js";
import { isCreatedNamespace } from "../core/plan/namespace.js";
import type { PlanOptions } from "../core/plan/options.js";
import { type Account, mayDryRun, POLICIES, planOnlyPolicy, policyName } from "../core/rbac/plan-only.js";
import {
  escalationRights,
  homeRights,
  logRights,
  lookupRights,
  objectRights,
  PIN_RIGHT,
  type Right,
  referenceRights,
  type StackObject,
} from "../core/rbac/rights.js";
import { rolesFor } from "../core/rbac/roles.js";
import { definedBy, TOKEN_TYPE } from "../core/rules/kinds.js";
import { referencesOf } from "../core/rules/references.js";
import { holdsData, mayOwnClaims } from "../core/rules/storage.js";
import { isServedLocally } from "../engine/dry-run/removals.js";
import type { Hooks } from "../engine/events.js";
import { dataBehind } from "../engine/impact/data.js";
import { customWorkloadKinds, userKinds } from "../engine/impact/users.js";
import type { Observing } from "../engine/observe/observe.js";
import { recordedIds } from "../engine/observe/read-stack.js";
import { type ObjectId, servedIds } from "../engine/observe/reader.js";
import { resolveRequest } from "../engine/observe/resolve.js";
import { interruptible, requiredStack, Session } from "../engine/session.js";
import { latestContent } from "../inventory/history.js";
import { SYNC } from "./sync.js";

interface RbacOptions {
  /** The ServiceAccount, as `[NAMESPACE/]NAME`. It is in the stack's namespace unless it names another. */
  readonly name: string;
  readonly planOnly: boolean;
  /** Whether the account reads the logs of workloads, beside those of hooks. */
  readonly logs?: boolean;
  /** The API paths that charts have looked up. It is complete once the manifests are read. */
  readonly lookups: ReadonlySet<string>;
}

/** The objects that an administrator applies to give an account the rights for one stack, in the order to apply them. */
export async function rbac(
  connection: Connection,
  manifests: Promise<readonly Manifest[]>,
  options: PlanOptions,
  { name, planOnly, logs, lookups }: RbacOptions,
  hooks?: Hooks,
): Promise<KubeObject[]> {
  const stack = requiredStack(connection, options);
  const account = parseAccount(name, stack.namespace);
  const session = new Session(connection, hooks);
  const work = async (): Promise<KubeObject[]> => {
    const { context } = await resolveRequest(
      session,
      { ...SYNC, options, manifests, hooks: { on: "deploy" } },
      undefined,
    );
    const objects = await stackObjects(context);
    context.problems.throwIfAny();
    const quotable = objects.map(({ object }) => object).filter((object) => isQuotable(object, session));
    const escalation = escalationRights(planOnly ? [] : quotable);
    const rights = [
      ...homeRights(stack, planOnly),
      ...(options.cluster === undefined ? [] : [PIN_RIGHT]),
      ...[...lookups].flatMap(lookupRights),
      ...(await claimOwnerRights(objects, context)),
      ...referenceRights(quotable, stack, (kind) => context.discovery.preferred(kind)),
      ...(await userRights(objects, context)),
      ...escalation.rights,
      ...(logs ? objects.flatMap(({ object }) => logRights(object)) : []),
      ...(planOnly
        ? await planOnlyRights(objects, account, context)
        : objects.flatMap((each) => objectRights(each, { write: true, planOnly }))),
    ];
    const roles = rolesFor(account, rights, escalation.held);
    const own = [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { ...account } }, ...roles];
    refuseMembers(own, objects);
    if (planOnly) await refuseTokens(rights, account, objects, session);
    // The policy comes first, so that the account at no time has the rights without it.
    return [...(planOnly ? planOnlyPolicy(account) : []), ...(await missingNamespaces(own, context)), ...own];
  };
  return interruptible(hooks, work()).catch((error) => {
    throw session.hideIn(error);
  });
}

function parseAccount(text: string, fallback: string): Account {
  const label = "[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?";
  const [, namespace = fallback, name] = new RegExp(`^(?:(${label})/)?(${label})$`).exec(text) ?? [];
  if (!name) {
    const message = `--name takes [NAMESPACE/]NAME, each of up to 63 lower-case letters, digits and hyphens, not "${text}"`;
    throw inputError(message);
  }
  if (name === "default")
    throw inputError("every pod that names no account runs as default; choose another --name");
  return { namespace, name };
}

/** What the files state, and the members, hooks and objects of hooks that the stack has and the files lack. */
async function stackObjects(context: Observing): Promise<StackObject[]> {
  const { input, record, entries, discovery, reader, session, problems } = context;
  // A missing namespace is printed for the administrator to create, so the stack will leave it alone.
  const members = [...input.desired, ...input.unselected].filter(
    (each) => !isCreatedNamespace(each) || entries.has(each.key),
  );
  const stated = [...members, ...input.lifecycleHooks].flatMap(({ resource, manifest }) =>
    typeof resource === "string" ? [] : { resource, object: manifest },
  );
  const served = (ref: Ref): ObjectId | [] => {
    const resource = discovery.preferred(ref);
    return resource ? { ref, resource } : [];
  };
  const ofHooks = record?.index.hooks;
  const lastHooks = (ofHooks && (await latestContent(session.client, record))?.hooks) ?? [];
  const keys = new Set(stated.map(({ object }) => keyOf(hookRef(object))));
  const storedHooks = lastHooks.flatMap(({ object }) => {
    const resource = discovery.preferred(refOf(object));
    return resource && !keys.has(keyOf(hookRef(object))) ? { resource, object } : [];
  });
  const unstated = [...recordedIds(record, discovery), ...(ofHooks?.objects ?? []).flatMap(served)].filter(
    ({ ref }) => !keys.has(keyOf(ref)),
  );
  const found = await reader.find(unstated);
  const leaving = unstated.map(({ ref, resource }): StackObject => {
    const live = found.get(keyOf(ref));
    if (live instanceof Error) problems.add("server", [{ message: `${describe(ref)}: ${live.message}` }]);
    const { apiVersion, kind } = resource;
    const stub = { apiVersion, kind, metadata: { name: ref.name, namespace: ref.namespace } };
    return { resource, object: live instanceof Error || !live ? stub : live };
  });
  return [...stated, ...storedHooks, ...leaving];
}

/** The lists that show whether a pruned member is still in use. That is no reason to grant any Secrets. */
async function userRights(
  objects: readonly StackObject[],
  { session, discovery }: Observing,
): Promise<Right[]> {
  const groups = groupBy(
    objects,
    ({ resource, object }) => `${groupKind(resource)} ${object.metadata.namespace}`,
  );
  const places = [...groups.values()].flatMap(([{ resource, object }]) =>
    userKinds(resource, discovery).map((user) => ({
      resource: user,
      namespace: object.metadata.namespace ?? "",
    })),
  );
  const custom = await customWorkloadKinds(
    objects.map(({ object }) => refOf(object)),
    session,
    discovery,
  );
  return [...places, ...custom]
    .filter(({ resource }) => groupKind(resource) !== "Secret")
    .map(({ resource: { group, plural }, namespace }) => ({
      namespace,
      group,
      resource: plural,
      verbs: ["list"],
    }));
}

/** A prune is blocked until each claim beside it is traced through its owners, also a claim that is not the stack's. */
async function claimOwnerRights(
  objects: readonly StackObject[],
  { session, discovery }: Observing,
): Promise<Right[]> {
  const targets = objects
    .map(({ object }) => object)
    .filter((each) => each.metadata.namespace && mayOwnClaims(each));
  const { owners } = await dataBehind(targets, {
    client: session.client,
    discovery,
    stack: undefined,
    deleted: [],
  });
  return [...owners.values()].flatMap((owner) => {
    if (owner === "gone" || holdsData(owner)) return [];
    const { group, namespace } = refOf(owner);
    const resource = discovery.preferred(refOf(owner))?.plural;
    return resource ? { namespace, group, resource, verbs: ["get"] } : [];
  });
}

/** The rules of roles, and the names that objects refer to, are copied into the output. A sensitive value must not be. */
function isQuotable(object: KubeObject, session: Session): boolean {
  const names = referencesOf(object).flatMap(({ to }) => [to.name, to.namespace]);
  const rules = listAt(object, "rules").map((rule) => stringifyJson(rule));
  const marked = /^(?:rules|roleRef)/m.test(object.metadata.annotations?.[SENSITIVE_FIELDS] ?? "");
  if (!marked && [...names, ...rules].every((text) => session.hide(text) === text)) return true;
  const message = `the rights that ${describe(refOf(object))} takes for its rules and references are left out, since those hold sensitive values`;
  session.warn(message);
  return false;
}

/** The account may write only where the policy is sure to be asked, which an aggregated API need not do. */
async function planOnlyRights(
  objects: readonly StackObject[],
  account: Account,
  { session, discovery }: Observing,
): Promise<Right[]> {
  if (!discovery.exact(POLICIES.apiVersion, POLICIES.kind)) {
    const message = `--plan-only needs ${POLICIES.kind} in ${POLICIES.apiVersion}, which Kubernetes has from 1.30. Without it the account could write.`;
    throw new TrueupError("server", message);
  }
  const defined = new Set(objects.flatMap(({ object }) => definedBy(object)).map(groupKind));
  const kinds = [...groupBy(objects, ({ resource }) => groupKind(resource))];
  const rights = await mapPool(kinds, session.width, async ([kind, same]) => {
    const [{ resource }] = same;
    // A right holds for every version of its resource.
    const versions = discovery.versions(resource);
    const local = await mapPool(versions, 1, (version) => isServedLocally(session.client, version));
    const write =
      mayDryRun(resource.group) && !local.includes(false) && (local.length > 0 || defined.has(kind));
    // By its policy, a plan tells this account from one that merely lacks a right.
    const policy = { namespace: "", group: POLICIES.group, resource: POLICIES.plural, verbs: ["get"] };
    return [
      ...same.flatMap((each) => objectRights(each, { write, planOnly: true })),
      ...(write ? [] : [{ ...policy, name: policyName(account) }]),
    ];
  });
  return rights.flat();
}

/** A stack that holds its own account's rights could not be kept from changing them, or from pruning them. */
function refuseMembers(own: readonly KubeObject[], objects: readonly StackObject[]): void {
  const keys = new Set(objects.map(({ object }) => keyOf(refOf(object))));
  const taken = own.map(refOf).find((ref) => keys.has(keyOf(ref)));
  if (taken) throw inputError(`${describe(taken)} is in the stack; choose another --name`);
}

async function tokensIn(client: Client, namespace: string): Promise<readonly KubeObject[]> {
  const options = { fieldSelector: `type=${TOKEN_TYPE}`, metadataOnly: true };
  const found = await ifListable(client.list({ resource: SECRETS, namespace }, options));
  if (found) return found.items;
  const where = namespace ? `namespace ${namespace}` : "the cluster";
  throw new TrueupError(
    "server",
    `--plan-only must list the Secrets of ${where}, to see that none holds a token`,
  );
}

/** Whoever reads another account's token can write as that account. */
async function refuseTokens(
  rights: readonly Right[],
  account: Account,
  objects: readonly StackObject[],
  { client, width }: Session,
): Promise<void> {
  const reading = rights.filter(({ group, resource }) => group === "" && resource === "secrets");
  const byNamespace = groupBy(reading, ({ namespace }) => namespace);
  const live = await mapPool([...byNamespace], width, async ([namespace, same]) =>
    (await tokensIn(client, namespace)).filter(({ metadata }) =>
      same.some(({ name = metadata.name }) => name === metadata.name),
    ),
  );
  const stated = objects
    .map(({ object }) => object)
    .filter(({ kind, type }) => kind === "Secret" && type === TOKEN_TYPE);
  const foreign = [...live.flat(), ...stated].filter(
    ({ metadata: { namespace, annotations } }) =>
      namespace !== account.namespace || annotations?.["kubernetes.io/service-account.name"] !== account.name,
  );
  const problems = unique(foreign.map((secret) => describe(refOf(secret)))).map((secret) => ({
    message: `${secret} holds another account's token, which the plan-only account could read and write with. Use short-lived tokens, or keep that account in another namespace.`,
  }));
  if (problems.length > 0) throw new TrueupError("blocked", problems);
}

/** A Role cannot be created before its namespace. */
async function missingNamespaces(
  own: readonly KubeObject[],
  { discovery, reader }: Observing,
): Promise<KubeObject[]> {
  const namespaces = unique(own.flatMap(({ metadata }) => metadata.namespace ?? [])).map((name) => ({
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name },
  }));
  const found = await reader.find(servedIds(namespaces.map(refOf), discovery));
  return namespaces.filter((each) => !found.has(keyOf(refOf(each))));
}
