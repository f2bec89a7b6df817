// The stack holds the rights of the user who runs it.

import { describe, expect, test } from "vitest";
import { api, auditedRequests, eventually, limitedUser } from "../../support/cluster.js";
import { configMap, connectAs } from "../safety/support.js";
import { binding, MODES, order, role, Stack } from "./support.js";

const rule = (resources) => ({ apiGroups: ["*"], resources, verbs: ["*"] });

describe.concurrent.each(MODES)("%s", (mode) => {
  /** An administrator installs the objects, and the runner takes over once it may delete ConfigMaps. */
  async function runner(onTestFinished, outside, objectsFor) {
    const stack = await Stack.fresh(mode, onTestFinished);
    const user = await limitedUser(stack.namespace, outside);
    await stack.run(objectsFor(user.name));
    const resourceAttributes = { namespace: stack.namespace, verb: "delete", resource: "configmaps" };
    const spec = { user: user.name, resourceAttributes };
    await eventually(
      async () =>
        (await api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status.allowed,
    );
    const site = stack.site.over(await connectAs(user));
    return { stack, user, site, run: (objects, options) => site.run(objects, { mode, ...options }) };
  }
  const OUTSIDE = [
    { apiGroups: [""], resources: ["secrets"], verbs: ["*"] },
    { ...rule(["roles", "rolebindings"]), apiGroups: ["rbac.authorization.k8s.io"] },
  ];

  test.concurrent("its rights go after what needs them, and someone else's go in the usual order", async ({
    onTestFinished,
  }) => {
    const others = [role("other", ["pods"]), binding("other", "other", "somebody")];
    const own = (name, resources = ["configmaps"]) => [role("own", resources), binding("own", "own", name)];
    const { user, run } = await runner(onTestFinished, OUTSIDE, (name) => [
      ...own(name),
      ...others,
      configMap("a"),
      configMap("b"),
    ]);
    const pruned = await run([...own(user.name), configMap("a"), binding("last", "own", "somebody")]);
    expect(order(pruned)[1]).toBe("delete other");
    const before = (await auditedRequests(user)).length;
    expect(order(await run([...own(user.name), configMap("a")]))).toEqual(["delete last"]);
    const since = (await auditedRequests(user)).slice(before);
    expect(since.filter(({ resource }) => resource?.startsWith("selfsubject"))).toEqual([]);
    expect(
      order(await run([...own(user.name, ["pods"]), configMap("b")], { allow: ["mass-delete"] })),
    ).toEqual(["create b", "delete a", "update own"]);
  });

  test.concurrent("a Role and a binding that hold every right go together, after the record", async ({
    onTestFinished,
  }) => {
    const { stack, site } = await runner(onTestFinished, [], (name) => [
      role("own", ["*"]),
      binding("own", "own", name),
      configMap("a"),
    ]);
    expect(order(await site.delete())).toEqual(["delete a", "delete own", "delete own"]);
    await eventually(
      async () => [...(await stack.names("Role")), ...(await stack.names("RoleBinding"))].length === 0,
    );
    expect(await stack.site.secrets()).toEqual([]);
  });

  test.concurrent("its own binding is recreated without a gap, and the old Role goes", async ({
    onTestFinished,
  }) => {
    const version = (name, roleName, value) => [
      role(roleName, ["*"]),
      binding("own", roleName, name),
      configMap("a", value),
    ];
    const { stack, user, run } = await runner(onTestFinished, [], (name) => version(name, "old", "1"));
    const next = version(user.name, "new", "2");
    expect((await run(next, { allow: ["recreate"] })).revision).toBe(2);
    expect([await stack.names("Role"), await stack.names("RoleBinding")]).toEqual([["new"], ["own"]]);
    expect((await stack.get("own", "RoleBinding")).roleRef.name).toBe("new");

    const before = (await auditedRequests(user)).length;
    expect(order(await run(version(user.name, "new", "3")))).toEqual(["update a"]);
    const since = (await auditedRequests(user)).slice(before);
    expect(since.filter(({ resource }) => resource === "selfsubjectaccessreviews")).toEqual([]);
    expect(await stack.site.members()).toEqual(["a", "new", "own"]);
  });
});
