import { expect, test } from "vitest";
import { files } from "../../support/files.js";
import { configMap, read } from "./support.js";

test("a chart or a kustomization that renders nothing is an empty source", async () => {
  const cwd = files({
    "chart/Chart.yaml": { apiVersion: "v2", name: "web", version: "1.0.0" },
    "chart/templates/a.yaml": `{{- if .Values.enabled }}\n${configMap("a")}{{- end }}`,
    "base/kustomization.yaml": { resources: [] },
  });
  const chart = (enabled) => ({ helm: "chart", release: `web-${enabled}`, set: { enabled } });
  const { manifests } = await read([chart(true), chart(false), { kustomize: "base" }], cwd);
  expect(manifests.map(({ emptySources }) => emptySources)).toEqual([
    ["the output of chart chart", "base/kustomization.yaml (rendered)"],
  ]);
});
