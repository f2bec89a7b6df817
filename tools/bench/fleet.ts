// One `sync` of many targets. Each has a kubeconfig, connections and a namespace of its own, on one server.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { commandLine } from "../command.js";
import { kubeconfigText, send } from "../control-plane/access.js";
import type { Sample } from "./measure.js";
import type { Options } from "./options.js";
import { MEASURES } from "./report.js";
import { onFreshServer, runOn } from "./site.js";
import { table } from "./table.js";
import { verify } from "./verify.js";
import { type App, appsAfter, type Operation, writeChart } from "./workload.js";

type Samples = Map<Operation, Sample[]>;

function trial(
  count: number,
  objects: number,
  latency: number,
  options: Options,
  samples: Samples,
): Promise<void> {
  return onFreshServer({ latency, controllerManager: false }, async (_direct, relayed) => {
    const { plane, server } = relayed;
    const names = Array.from({ length: count }, (_, index) => `target-${index}`);
    for (const name of names) {
      await send(plane, "POST", "/api/v1/namespaces", { body: { metadata: { name } } });
      writeFileSync(join(plane.directory, name), kubeconfigText({ ...plane, server }), { mode: 0o600 });
    }
    const config = join(plane.directory, "trueup.yaml");
    const targets = Object.fromEntries(
      names.map((name) => [name, { stack: `${name}/bench`, kubeconfig: name }]),
    );
    writeFileSync(
      config,
      JSON.stringify({ version: 1, defaults: { sources: ["chart/templates"] }, targets }),
    );

    let wanted: readonly App[] = [];
    for (const [operation, taken] of samples) {
      wanted = appsAfter(operation, wanted, objects);
      writeChart(join(plane.directory, "chart"), wanted);
      const args = ["sync", "--config", config, "--yes"];
      taken.push(await runOn(relayed, commandLine(options.command, args)));
      for (const name of names) await verify(plane, name, wanted);
    }
  });
}

export async function fleet(counts: readonly number[], options: Options): Promise<void> {
  const { trials = 3 } = options;
  for (const objects of options.objects) {
    for (const latency of options.latencies) {
      const rows = [["targets", "operation", ...Object.keys(MEASURES)]];
      for (const count of counts) {
        const samples: Samples = new Map([
          ["create", []],
          ["no-op", []],
          ["change", []],
        ]);
        for (let round = 0; round < trials; round++) await trial(count, objects, latency, options, samples);
        for (const [operation, taken] of samples)
          rows.push([String(count), operation, ...Object.values(MEASURES).map((cell) => cell(taken))]);
      }
      console.log(
        `\n## sync of ${objects} objects a target, ${latency} ms round trip, median of ${trials}\n`,
      );
      console.log(table(rows));
    }
  }
}
