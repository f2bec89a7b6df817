// An empty plan of real manifests, beside the least that it could cost.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { groupBy, unique } from "../../src/core/collections.js";
import type { KubeObject } from "../../src/core/objects/object.js";
import { commandLine } from "../command.js";
import { type Access, send } from "../control-plane/access.js";
import type { Sample } from "./measure.js";
import type { Options } from "./options.js";
import { MEASURES, medianSeconds } from "./report.js";
import { type FloorRequest, floor, onFreshServer, runOn } from "./site.js";
import { table } from "./table.js";

function objectsIn(file: string): KubeObject[] {
  const documents = loadAll(readFileSync(file, "utf8")).filter(Boolean) as (KubeObject & {
    items?: KubeObject[];
  })[];
  return documents.flatMap((document) => document.items ?? [document]);
}

/** One LIST of the stack's members for each kind and namespace that the objects use. */
async function lists(
  access: Access,
  objects: readonly KubeObject[],
  defaultNamespace: string,
): Promise<FloorRequest[]> {
  const paths: string[] = [];
  for (const [apiVersion, group] of groupBy(objects, (object) => object.apiVersion)) {
    const root = `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}`;
    const { resources }: { resources: { name: string; kind: string; namespaced: boolean }[] } = JSON.parse(
      (await send(access, "GET", root)).text,
    );
    for (const { kind, metadata } of group) {
      const resource = resources.find((one) => one.kind === kind && !one.name.includes("/"));
      if (!resource) throw new Error(`The server has no ${kind} in ${apiVersion}.`);
      const scope = resource.namespaced ? `/namespaces/${metadata.namespace ?? defaultNamespace}` : "";
      paths.push(`${root}${scope}/${resource.name}?labelSelector=applyset.kubernetes.io/part-of`);
    }
  }
  return unique(paths).map((path) => ({ method: "GET", path }));
}

export async function replan(folder: string, options: Options): Promise<void> {
  const { command, namespace, trials = 7, controllerManager = false } = options;
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => /\.(ya?ml|json)$/i.test(name))
    .map((name) => join(folder, name));
  const objects = files.flatMap(objectsIn);
  const trueup = (verb: string, flag: string) =>
    commandLine(command, [verb, "-R", "-f", folder, "--stack", `${namespace}/bench`, flag]);

  for (const latency of options.latencies) {
    const ours: Sample[] = [];
    const least: Sample[] = [];
    await onFreshServer({ latency, controllerManager }, async (direct, relayed) => {
      await send(direct.plane, "POST", "/api/v1/namespaces", { body: { metadata: { name: namespace } } });
      await runOn(direct, trueup("set", "--yes"));
      const bare = floor(relayed, [await lists(direct.plane, objects, namespace)], files);
      for (let round = 0; round < trials; round++) {
        // A plan that has changes exits 2, which fails the benchmark.
        ours.push(await runOn(relayed, trueup("plan", "--detailed-exitcode")));
        least.push(await runOn(relayed, bare));
      }
    });
    const row = (name: string, samples: readonly Sample[]): string[] => [
      name,
      ...Object.values(MEASURES).map((cell) => cell(samples)),
    ];
    console.log(`\n## Replan of ${objects.length} objects, ${latency} ms round trip, median of ${trials}\n`);
    console.log(
      table([["", ...Object.keys(MEASURES)], row("trueup plan", ours), row("parse and list", least)]),
    );
    console.log(`\nThe plan takes ${(medianSeconds(ours) / medianSeconds(least)).toFixed(2)} times as long.`);
  }
}
