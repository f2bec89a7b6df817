import { expect, test } from "vitest";
import { applyingOf } from "../../../src/cli/kubectl/request.js";
import { prepareApply } from "../../../src/kubectl/apply.js";
import { publicPlan } from "../../../src/library/plans.js";
import { create, freshNamespace, get } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { configMap, connectAs, failure, manifestsOf } from "../safety/support.js";

test("a plan that went stale while someone read it writes no ApplySet parent", async () => {
  const namespace = await freshNamespace();
  const applying = applyingOf({ filename: ["-"], namespace, prune: true, applyset: "s" });
  const connection = await connectAs();
  const plan = async () =>
    publicPlan(await prepareApply(connection, Promise.resolve(manifestsOf([configMap("a")])), applying, {}));
  const parent = { kind: "Secret", namespace, name: "s" };

  const shown = await plan();
  await create(configMap("a", "0", { namespace }));
  expect((await failure(execute(shown))).code).toBe("stale");
  expect(await get(parent)).toBeUndefined();

  await execute(await plan());
  expect((await get(parent)).metadata.managedFields).toMatchObject([{ manager: "kubectl-applyset" }]);
});
