// Installs a real project, a folder of manifests or a chart, and then runs each tool again with nothing to change.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { commandLine } from "../command.js";
import { send } from "../control-plane/access.js";
import type { Programs } from "./contenders.js";
import type { Invocation } from "./measure.js";
import type { Options } from "./options.js";
import { type Result, report } from "./report.js";
import { onFreshServer, runOn } from "./site.js";

type Contender = "set" | "executable" | "helm" | "kapp";

/** No pod runs on the control plane, so nobody runs hooks or waits. */
function invocation(
  tool: Contender,
  folder: string,
  scratch: string,
  options: Options,
  programs: Programs,
): Invocation {
  const { namespace, values } = options;
  const env = { PATH: join(programs.helm, "..") };
  if (tool === "kapp")
    return {
      file: programs.kapp,
      args: ["deploy", "-f", folder, "-a", "bench", "-n", "default", "--yes", "--wait=false"],
    };
  if (tool === "helm") {
    const args = [
      "upgrade",
      "--install",
      "bench",
      folder,
      "-n",
      namespace,
      "--no-hooks",
      ...(values ? ["-f", values] : []),
    ];
    return { file: programs.helm, args };
  }
  const source = isChart(folder)
    ? { helm: folder, release: "bench", hooks: "skip", values: values && [values] }
    : folder;
  const target = {
    stack: `${namespace}/bench`,
    sources: [source],
    recursive: isChart(folder) ? undefined : true,
  };
  const config = join(scratch, "trueup.yaml");
  writeFileSync(config, JSON.stringify({ version: 1, targets: { bench: target } }));
  const program = tool === "set" ? programs.trueup : programs.executable;
  return { ...commandLine(program, ["sync", "--config", config, "--yes"]), env };
}

const isChart = (folder: string): boolean => existsSync(join(folder, "Chart.yaml"));

export async function project(folder: string, options: Options, programs: Programs): Promise<void> {
  const { namespace, trials = 3, controllerManager = false } = options;
  const tools: Contender[] = [
    "set",
    ...(options.executable ? (["executable"] as const) : []),
    isChart(folder) ? "helm" : "kapp",
  ];
  for (const latency of options.latencies) {
    const results: Result[] = [];
    for (let round = 0; round < trials; round++) {
      for (const tool of tools) {
        await onFreshServer({ latency, controllerManager }, async ({ plane }, relayed) => {
          await send(plane, "POST", "/api/v1/namespaces", { body: { metadata: { name: namespace } } });
          const run = () => runOn(relayed, invocation(tool, folder, plane.directory, options, programs));
          results.push({ tool, operation: "create", ...(await run()) });
          // The run after an install is the first to see what the server has added since, such as a CRD's status.
          await run();
          results.push({ tool, operation: "no-op", ...(await run()) });
        });
      }
    }
    console.log(
      `\n## ${latency} ms round trip, median of ${trials}\n\n${report(results, tools, ["create", "no-op"])}`,
    );
  }
}
