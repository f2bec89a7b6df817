import { expect, test } from "vitest";
import { verify } from "../../../tools/bench/verify.js";
import { apps } from "../../../tools/bench/workload.js";
import { create, freshNamespace, plane } from "../../support/cluster.js";

test("the benchmark refuses a cluster with an object missing, stale or unpruned", async () => {
  const namespace = await freshNamespace();
  for (const object of apps("app", 10).flat())
    await create({ ...object, metadata: { ...object.metadata, namespace } });
  await verify(plane(), namespace, apps("app", 10));
  await expect(verify(plane(), namespace, apps("app", 15))).rejects.toThrow(
    /in 5 places: ServiceAccount app-2 is missing/,
  );
  await expect(verify(plane(), namespace, apps("app", 10, 10))).rejects.toThrow(
    /in 10 places: ServiceAccount app-0 differs/,
  );
  await expect(verify(plane(), namespace, apps("app", 5))).rejects.toThrow(
    /in 5 places: ServiceAccount app-1 was not pruned/,
  );
});
