// From single rights to the roles and bindings that grant them.

import { groupBy, unique } from "../collections.js";
import { compact, type JsonObject, stringifyJson } from "../objects/json.js";
import type { KubeObject } from "../objects/object.js";
import { RBAC_GROUP } from "../rules/kinds.js";
import type { Account } from "./plan-only.js";
import type { HeldRule, Right } from "./rights.js";

const VERBS = ["get", "list", "watch", "create", "update", "patch", "delete", "bind", "escalate"];

/** One right for each verb, without those that a wider one includes. */
function narrowest(rights: readonly Right[]): Right[] {
  const idOf = ({ namespace, group, resource, verbs, name }: Right): string =>
    stringifyJson([namespace, group, resource, verbs, name ?? null]);
  const single = rights.flatMap((right) => right.verbs.map((verb) => ({ ...right, verbs: [verb] })));
  const byId = new Map(single.map((right) => [idOf(right), right]));
  return [...byId].flatMap(([id, right]) => {
    const wider = [{ namespace: "" }, { name: undefined }, { namespace: "", name: undefined }];
    const covered = wider
      .map((change) => idOf({ ...right, ...change }))
      .some((each) => each !== id && byId.has(each));
    return covered ? [] : right;
  });
}

const sortedGroups = <T>(items: readonly T[], keyFor: (item: T) => string): [T, ...T[]][] =>
  [...groupBy(items, keyFor)].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, group]) => group);

/** Few rules, in an order that does not depend on that of the files. */
function rulesOf(rights: readonly Right[]): JsonObject[] {
  const objects = sortedGroups(
    rights,
    ({ group, resource, name = "" }) => `${group} ${resource} ${name}`,
  ).map((same) => ({
    ...same[0],
    verbs: VERBS.filter((verb) => same.some(({ verbs }) => verbs.includes(verb))),
  }));
  // Resources share a rule, and so do the names of one resource.
  const ruleKey = ({ group, resource, name, verbs }: Right): string =>
    `${group} ${name ? resource : ""} ${verbs}`;
  return [...groupBy(objects, ruleKey).values()].map((same) =>
    compact({
      apiGroups: [same[0].group],
      resources: unique(same.map(({ resource }) => resource)),
      resourceNames: same[0].name ? same.flatMap(({ name }) => name ?? []) : undefined,
      verbs: same[0].verbs,
    }),
  );
}

/** A Role in each namespace and a ClusterRole, as far as they are needed, each followed by its binding. */
export function rolesFor(
  account: Account,
  rights: readonly Right[],
  held: readonly HeldRule[],
): KubeObject[] {
  const rightsIn = groupBy(narrowest(rights), ({ namespace }) => namespace);
  const heldIn = groupBy(held, ({ namespace }) => namespace);
  const apiVersion = `${RBAC_GROUP}/v1`;
  return unique([...rightsIn.keys(), ...heldIn.keys()])
    .sort()
    .flatMap((namespace): KubeObject[] => {
      const kind = namespace ? "Role" : "ClusterRole";
      // Accounts of one name in two namespaces must not overwrite each other's roles.
      const name =
        namespace === account.namespace ? account.name : `trueup:${account.namespace}:${account.name}`;
      const metadata = namespace ? { name, namespace } : { name };
      const copied = new Map((heldIn.get(namespace) ?? []).map(({ rule }) => [stringifyJson(rule), rule]));
      const roleRef = { apiGroup: RBAC_GROUP, kind, name };
      const subjects = [{ kind: "ServiceAccount", ...account }];
      return [
        {
          apiVersion,
          kind,
          metadata,
          rules: [...rulesOf(rightsIn.get(namespace) ?? []), ...copied.values()],
        },
        { apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects },
      ];
    });
}
