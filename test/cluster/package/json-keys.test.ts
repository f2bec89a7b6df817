// To add to the pin on purpose, edit it or run this file with --update, and read the diff.
import { expect, test } from "vitest";
import { files, trueup } from "../../support/cli.js";
import { freshNamespace, patch } from "../../support/cluster.js";
import { configMap, secret } from "./support.js";

/** What these hold is the user's. */
const VALUES = ["before", "after", "value", "segments"];

function keysOf(value: unknown, path = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => keysOf(item, `${path}[]`));
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [
    `${path}.${key}`,
    ...(VALUES.includes(key) ? [] : keysOf(child, `${path}.${key}`)),
  ]);
}

test("the keys of each JSON document are the pinned ones", async () => {
  const namespace = await freshNamespace();
  const stack = `${namespace}/web`;
  const cwd = files({
    "trueup.yaml": { version: 1, targets: { web: { stack, sources: ["k8s"] } } },
    "k8s/all.yaml": [configMap("a"), configMap("b"), secret("db", "one")],
    "broken.yaml": "kind: ConfigMap\n",
    "empty.yaml": "",
  });
  const documents = new Map<string, string[]>();
  const record = async (document: string, code: number, ...args: string[]) => {
    const result = await trueup([...args, "-o", "json"], { cwd });
    expect(result.code, result.stderr).toBe(code);
    documents.set(document, [...(documents.get(document) ?? []), ...keysOf(result.json)]);
  };
  const PLAN = "plan, set, merge, run, delete, rollback";
  const a = { kind: "ConfigMap", namespace, name: "a" };

  await record("sync", 0, "sync", "--yes");
  await patch(a, { data: { key: "edited" } }, { manager: "kubectl-edit" });
  await patch(a, { data: { other: "kept" } }, { manager: "stranger" });
  files({ "k8s/all.yaml": [configMap("a"), secret("db", "two")] }, cwd);
  await record("status", 0, "status");
  await record("owners", 0, "owners", "configmap/a", "-n", namespace);
  await record("owners", 0, "owners", "secret/db", "-n", namespace);
  await record(PLAN, 0, "plan", "--dry-run=client");
  await record(PLAN, 3, "merge", "-f", "k8s", "--stack", stack, "--yes");
  await record(PLAN, 1, "set", "-f", "broken.yaml", "--stack", stack, "--yes");
  await record(PLAN, 0, "plan", "--out", "web.plan");
  await record(PLAN, 0, "run", "web.plan");
  await record(PLAN, 0, "rollback", "--yes");
  await record("history", 0, "history");
  await record("list", 0, "list", "-n", namespace);
  await record("eject", 0, "eject", "--stack", stack, "--yes");
  await record("adopt", 0, "adopt", "--stack", stack, "--applyset", "web", "--yes");
  await record(PLAN, 0, "delete", "--stack", stack, "--yes");
  await record(PLAN, 0, "plan", "-f", "empty.yaml", "--stack", stack);
  const spec = {
    accessModes: ["ReadWriteOnce"],
    storageClassName: "",
    resources: { requests: { storage: "7Ti" } },
  };
  files(
    {
      "k8s/all.yaml": [
        configMap("c"),
        { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "unbound" }, spec },
      ],
    },
    cwd,
  );
  await record(
    PLAN,
    1,
    "set",
    "-f",
    "k8s",
    "--stack",
    stack,
    "--yes",
    "--rollback-on-failure",
    "--timeout=0s",
  );
  await record("history", 0, "history");

  const blocks = [...documents].map(([name, keys]) => [name, ...[...new Set(keys)].sort()].join("\n  "));
  await expect(`${blocks.sort().join("\n\n")}\n`).toMatchFileSnapshot("pins/json-keys.txt");
});
