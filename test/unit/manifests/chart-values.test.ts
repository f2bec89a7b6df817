import { expect, test } from "vitest";
import { valuesOf } from "../../../src/manifests/sources/helm/values.js";

test("a sensitive variable and a number among secrets stay off Helm's command line", () => {
  const set = { account: 24681357, secrets: { db: [1357] }, replicas: 3 };
  const { args, input } = valuesOf(
    { helm: "chart", release: "web", set, sensitiveValues: ["24681357"] },
    ".",
  );
  expect(args).toEqual(["--values=-", "--set=replicas=3"]);
  expect(JSON.parse(input ?? "")).toEqual({ ...set, account: "24681357" });
});
