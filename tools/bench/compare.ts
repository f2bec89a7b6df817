// The main benchmark: every tool takes a fresh server through the same operations.
import { join } from "node:path";
import { send } from "../control-plane/access.js";
import { creates, invocation, type Programs, type Tool, takesPart } from "./contenders.js";
import type { Options } from "./options.js";
import { type Result, report } from "./report.js";
import { floor, onFreshServer, runOn } from "./site.js";
import { settle, verify } from "./verify.js";
import { type App, apps, appsAfter, neighbours, OPERATIONS, writeChart } from "./workload.js";

interface Setting {
  readonly objects: number;
  readonly foreign: number;
  readonly latency: number;
}

function trial(
  tool: Tool,
  setting: Setting,
  options: Options,
  programs: Programs,
  record: (result: Result) => void,
): Promise<void> {
  const { namespace, operations, controllerManager = false } = options;
  return onFreshServer({ latency: setting.latency, controllerManager }, async (direct, relayed) => {
    const { plane } = direct;
    await send(plane, "POST", "/api/v1/namespaces", { body: { metadata: { name: namespace } } });
    const foreign = apps("foreign", setting.foreign);
    if (foreign.length > 0) await runOn(direct, floor(direct, [creates(foreign, namespace)]));
    if (options.crowded) {
      const rounds = neighbours().map((objects) => creates([objects], namespace));
      await runOn(direct, floor(direct, rounds));
    }

    const chart = join(plane.directory, "chart");
    let before: readonly App[] = [];
    for (const operation of OPERATIONS) {
      const measured = operations.includes(operation) && takesPart(tool, operation);
      // The others need something to work on.
      if (!measured && operation !== "create") continue;
      const after = appsAfter(operation, before, setting.objects);
      writeChart(chart, after);
      if (controllerManager) await settle(plane, namespace);
      const route = measured ? relayed : direct;
      const sample = await runOn(
        route,
        invocation(tool, { operation, before, after, chart, namespace }, route, programs),
      );
      await verify(plane, namespace, [...after, ...foreign]);
      if (measured) record({ tool, operation, ...sample });
      before = after;
    }
  });
}

export async function compare(tools: readonly Tool[], options: Options, programs: Programs): Promise<void> {
  const { trials = 3 } = options;
  const settings = options.objects.flatMap((objects) =>
    options.foreign.flatMap((foreign) => options.latencies.map((latency) => ({ objects, foreign, latency }))),
  );
  for (const setting of settings) {
    const results: Result[] = [];
    const failures: string[] = [];
    // Tools take turns, so that a slow spell of the machine falls on them all.
    for (let round = 1; round <= trials; round++) {
      for (const tool of tools) {
        await trial(tool, setting, options, programs, (result) => {
          results.push(result);
          console.error(`  ${round}/${trials} ${tool} ${result.operation}: ${result.seconds.toFixed(2)} s`);
        }).catch((error) => failures.push(`FAILED: ${tool}, trial ${round}: ${error.message}`));
      }
    }
    const { objects, foreign, latency } = setting;
    const facts = [
      `${objects} objects${foreign > 0 ? ` among ${foreign} others` : ""} (change 10, prune ${objects / 2})`,
      ...(options.crowded ? ["among 5,000 pods and 2,000 Secrets"] : []),
      `${latency} ms round trip`,
      `${options.controllerManager ? "with" : "no"} controller manager`,
      `median of ${trials}`,
    ];
    console.log(
      [`\n## ${facts.join(", ")}`, report(results, tools, options.operations), ...failures].join("\n\n"),
    );
    if (failures.length > 0) process.exitCode = 1;
  }
}
