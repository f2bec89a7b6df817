import { join } from "node:path";
import { commandLine } from "../command.js";
import type { Invocation } from "./measure.js";
import { type FloorRequest, floor, type Route } from "./site.js";
import { type App, collectionPath, KINDS, type Operation } from "./workload.js";

export const OURS = ["set", "merge", "executable"] as const;
export const PEERS = ["kubectl", "helm", "kapp"] as const;
export const TOOLS = [...OURS, ...PEERS, "floor", "checked-floor"] as const;
export type Tool = (typeof TOOLS)[number];

/** Where each tool's file is. */
export type Programs = Readonly<Record<"trueup" | "executable" | (typeof PEERS)[number], string>>;

/** Taking the cluster from `before` to `after`, which is what the chart's files hold. */
export interface Job {
  readonly operation: Operation;
  readonly before: readonly App[];
  readonly after: readonly App[];
  readonly chart: string;
  readonly namespace: string;
}

export function creates(wanted: readonly App[], namespace: string, query = ""): FloorRequest[] {
  return wanted
    .flat()
    .map((body) => ({ method: "POST", path: collectionPath(body.kind, namespace) + query, body }));
}

/** The floor has no way of finding a change. The checked one differs from it only in dry-running each delete first. */
export function takesPart(tool: Tool, operation: Operation): boolean {
  return tool === "checked-floor" ? operation === "prune" : tool !== "floor" || operation !== "change";
}

function floorRounds({ operation, before, after, namespace }: Job): FloorRequest[][] {
  if (operation === "create") return [creates(after, namespace, "?dryRun=All"), creates(after, namespace)];
  if (operation === "no-op")
    return [
      KINDS.map((kind) => ({
        method: "GET",
        path: `${collectionPath(kind, namespace)}?labelSelector=group%3Dapp`,
      })),
    ];
  const dropped = before.slice(after.length).flat();
  return [
    dropped.map(({ kind, metadata }) => ({
      method: "DELETE",
      path: `${collectionPath(kind, namespace)}/${metadata.name}`,
    })),
  ];
}

/** Each tool's usual way to apply and prune, without waiting for workloads. */
export function invocation(tool: Tool, job: Job, route: Route, programs: Programs): Invocation {
  const input = ["-f", join(job.chart, "templates"), "-n", job.namespace];
  switch (tool) {
    case "set":
    case "merge":
      return commandLine(programs.trueup, [tool, ...input, "--stack", "bench", "--yes"]);
    case "executable":
      return commandLine(programs.executable, ["set", ...input, "--stack", "bench", "--yes"]);
    case "kubectl":
      return {
        file: programs.kubectl,
        args: ["apply", ...input, "--server-side", "--prune", "--applyset=bench"],
        env: { KUBECTL_APPLYSET: "true" },
      };
    case "helm":
      return { file: programs.helm, args: ["upgrade", "--install", "bench", job.chart, "-n", job.namespace] };
    case "kapp":
      return { file: programs.kapp, args: ["deploy", ...input, "-a", "bench", "--yes", "--wait=false"] };
    case "floor":
      return floor(route, floorRounds(job));
    case "checked-floor": {
      const rounds = floorRounds(job);
      // With no body, the query's dryRun holds.
      const checks = rounds.map((round) =>
        round.map((each) => ({ ...each, path: `${each.path}?dryRun=All` })),
      );
      return floor(route, job.operation === "prune" ? [...checks, ...rounds] : rounds);
    }
  }
}
