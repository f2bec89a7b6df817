// The changes that take away rights which the run itself uses.

import { groupBy } from "../collections.js";
import { equal, type Json, listAt, textAt } from "../objects/json.js";
import { marked, recordName, type Stack } from "../objects/marks.js";
import { type KubeObject, keyOf, kindOf, type Ref, refOf } from "../objects/object.js";
import { isPrune, type PlannedChange, type PlannedObject, type PlannedPrune } from "../plan/change.js";
import { isNamespace, RBAC_GROUP, tokenAccountOf } from "../rules/kinds.js";
import { ruleHas } from "../rules/webhooks.js";

/** One kind of request that the run makes. */
export interface Access {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly namespace: string;
  readonly name: string;
  /** The key of the change that makes it, if that change can take rights away itself. */
  readonly by?: string;
  readonly isRecord?: true;
}

/** An access with the reason that the authorizer gives for allowing it. */
export interface Granted extends Access {
  readonly reason: string;
}

export interface OwnRights {
  /** In the order in which each can still be made. The prunes of one step go together, with the last of them. */
  readonly steps: readonly (readonly PlannedChange[])[];
  /** The record cannot be written without them, so it is closed first. */
  readonly holdRecord: boolean;
  /** Copies of the bindings that are recreated. They carry the run over the gap, and are among the steps. */
  readonly copies: readonly PlannedPrune[];
  /** The changes that each need another of them to stay. No order makes them all. */
  readonly stuck: readonly PlannedChange[];
}

const isBinding = ({ group, kind }: Ref): boolean => group === RBAC_GROUP && kind.endsWith("Binding");

/** Whether the change could take a right from anybody. */
export function mayRevoke(change: PlannedChange): boolean {
  const { action, ref, live } = change;
  if (!live || action === "untrack") return false;
  if (change.action !== "update")
    return (
      ref.group === RBAC_GROUP || (action === "delete" && (isNamespace(ref) || accountOf(live) !== undefined))
    );
  const shrinks = (field: string): boolean =>
    listAt(live, field).some((item) => !listAt(change.after, field).some((each) => equal(each, item)));
  return ref.group === RBAC_GROUP && (shrinks("rules") || shrinks("subjects"));
}

/** A binding names whom it concerns, and so does an account. Anybody's rights may rest on a role or a Namespace. */
export function mayConcern({ ref, live }: PlannedChange, user: string, groups: readonly string[]): boolean {
  if (!isBinding(ref)) return [undefined, user].includes(live && accountOf(live));
  return listAt(live, "subjects").some((subject) => {
    const [kind, name = "", namespace = ref.namespace] = ["kind", "name", "namespace"].map((key) =>
      textAt(subject, key),
    );
    if (kind === "Group") return groups.includes(name);
    return user === (kind === "User" ? name : `system:serviceaccount:${namespace}:${name}`);
  });
}

/** The user that a ServiceAccount, or a Secret with its token, stands for. */
function accountOf(object: KubeObject): string | undefined {
  const { namespace, name } = object.metadata;
  const account = kindOf(object) === "ServiceAccount" ? name : tokenAccountOf(object);
  return account ? `system:serviceaccount:${namespace}:${account}` : undefined;
}

const VERBS = {
  create: ["create", "patch", "get"],
  update: ["patch", "get"],
  recreate: ["delete", "create", "patch", "get"],
  unchanged: ["get"],
  delete: ["delete", "get"],
  untrack: ["patch"],
};

/** One access for each verb, kind and namespace, and one of its own for each change that may take rights away. */
export function accessesOf(
  steps: readonly (PlannedObject | PlannedPrune)[],
  stack: Stack | undefined,
): Access[] {
  const made = steps.flatMap((step) => {
    const { key, ref, resource, action } = step;
    const by = step.action !== "unchanged" && mayRevoke(step) ? key : undefined;
    const replaces = "write" in step && step.write.method === "replace";
    return [...VERBS[action], ...(replaces ? ["update"] : [])].map((verb): Access => {
      // A Namespace counts as being in itself.
      const namespace = isNamespace(ref) ? ref.name : ref.namespace;
      return { verb, group: ref.group, resource: resource.plural, namespace, name: ref.name, by };
    });
  });
  const record = (stack ? ["patch", "create", "delete"] : []).map((verb): Access => {
    const [namespace, name] = [stack?.namespace ?? "", recordName(stack?.name ?? "")];
    return { verb, group: "", resource: "secrets", namespace, name, isRecord: true };
  });
  const kinds = groupBy([...made, ...record], ({ name: _, ...rest }) => JSON.stringify(rest));
  return [...kinds.values()].map(([first]) => first);
}

function allows(role: KubeObject, { verb, group, resource, name }: Access): boolean {
  return listAt(role, "rules").some((rule) => {
    const names = listAt(rule, "resourceNames");
    return (
      ruleHas(rule, "verbs", verb) &&
      ruleHas(rule, "apiGroups", group) &&
      ruleHas(rule, "resources", resource) &&
      (names.length === 0 || names.includes(name))
    );
  });
}

const GRANT = /allowed by (\w+) "([^"/]+)(?:\/([^"]+))?" of (\w+) "([^"]+)" to (\w+) "([^"]+)"/;

/** Whether the access, as RBAC grants it today, ends with this change. */
function revokes(change: PlannedChange, access: Granted, user: string): boolean {
  const { ref, live } = change;
  if (live && change.action === "delete" && accountOf(live) === user) return true;
  const [, kind, name, namespace = "", roleKind, role, subjectKind, subject] =
    GRANT.exec(access.reason) ?? [];
  if (isNamespace(ref))
    return ref.name === namespace || user.startsWith(`system:serviceaccount:${ref.name}:`);
  if (ref.group !== RBAC_GROUP) return false;
  if (!isBinding(ref)) {
    const bound =
      ref.kind === roleKind && ref.name === role && (ref.kind !== "Role" || ref.namespace === namespace);
    return bound && (change.action !== "update" || !allows(change.after, access));
  }
  if (ref.kind !== kind || ref.name !== name || ref.namespace !== namespace) return false;
  const isUs = (each: Json): boolean => {
    const home = subjectKind === "ServiceAccount" ? `/${textAt(each, "namespace") ?? namespace}` : "";
    return textAt(each, "kind") === subjectKind && `${textAt(each, "name")}${home}` === subject;
  };
  return change.action !== "update" || !listAt(change.after, "subjects").some(isUs);
}

function copyOf({ resource }: PlannedChange, live: KubeObject, stack: Stack | undefined): PlannedPrune {
  const { apiVersion, kind, roleRef, subjects } = live;
  const metadata = { name: `${live.metadata.name}.trueup-copy`, namespace: live.metadata.namespace };
  const copy = { apiVersion, kind, metadata, roleRef, subjects };
  const ref = refOf(copy);
  return {
    action: "delete",
    key: keyOf(ref),
    ref,
    resource,
    live: stack ? marked(copy, stack) : copy,
    reason: "a copy",
  };
}

export function ownRightsIn(
  changes: readonly PlannedChange[],
  granted: readonly Granted[],
  user: string,
  stack: Stack | undefined,
): OwnRights | undefined {
  const own = changes.filter(
    (change) => mayRevoke(change) && granted.some((access) => revokes(change, access, user)),
  );
  if (own.length === 0) return undefined;
  const copies = new Map(
    own.flatMap((change) =>
      change.action === "recreate" && change.live
        ? [[change, copyOf(change, change.live, stack)] as const]
        : [],
    ),
  );
  const standIns: ReadonlyMap<PlannedChange, PlannedPrune> = copies;
  const byChange = groupBy(granted, ({ by }) => by);
  const needs = (change: PlannedChange, other: PlannedChange): boolean =>
    change !== other &&
    (byChange.get(change.key) ?? []).some((access) => access.verb !== "get" && revokes(other, access, user));

  const steps: PlannedChange[][] = [];
  let left = own;
  for (;;) {
    const free = left.find((change) => !left.some((other) => needs(other, change)));
    if (!free) break;
    steps.push([standIns.get(free) ?? free]);
    left = left.filter((change) => change !== free);
  }
  // A Role and its binding each need the other to be deleted. The garbage collector needs neither.
  const together = left
    .map((change) => standIns.get(change) ?? change)
    .sort((a, b) => Number(isBinding(b.ref)) - Number(isBinding(a.ref)));
  const owner =
    together.find(({ ref }) => isNamespace(ref)) ??
    together.find(({ ref }) =>
      together.every((each) => !ref.namespace || each.ref.namespace === ref.namespace),
    );
  const possible = owner !== undefined && together.every(isPrune);
  if (possible) steps.push([...together.filter((each) => each !== owner), owner]);
  return {
    steps,
    holdRecord: own.some((change) =>
      granted.some((access) => access.isRecord && revokes(change, access, user)),
    ),
    copies: [...copies.values()],
    stuck: possible ? [] : left,
  };
}
