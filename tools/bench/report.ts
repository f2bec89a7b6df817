import { OURS, PEERS, type Tool } from "./contenders.js";
import { median, type Sample } from "./measure.js";
import { table } from "./table.js";
import type { Operation } from "./workload.js";

export interface Result extends Sample {
  readonly tool: Tool;
  readonly operation: Operation;
}

export function medianSeconds(samples: readonly Sample[]): number {
  return median(samples.map((sample) => sample.seconds));
}

export const MEASURES = {
  seconds: (samples: readonly Sample[]): string =>
    medianSeconds(samples).toFixed(medianSeconds(samples) < 1 ? 3 : 2),
  requests: (samples: readonly Sample[]): string =>
    String(median(samples.flatMap((sample) => sample.requests ?? []))),
  "peak MB": (samples: readonly Sample[]): string => {
    const peaks = samples.flatMap((sample) => sample.megabytes ?? []);
    return peaks.length > 0 ? Math.max(...peaks).toFixed(0) : "needs GNU time";
  },
};

/** One table for each measure, with a row for each tool and a column for each operation. */
export function report(
  results: readonly Result[],
  tools: readonly Tool[],
  operations: readonly Operation[],
): string {
  const samplesOf = (tool: Tool, operation: Operation): Result[] =>
    results.filter((result) => result.tool === tool && result.operation === operation);
  const section = (
    title: string,
    rows: readonly Tool[],
    cell: (samples: Result[], operation: Operation) => string,
  ): string =>
    table([
      [title, ...operations],
      ...rows.map((tool) => [
        OURS.some((ours) => ours === tool) ? `trueup ${tool}` : tool,
        ...operations.map((operation) => {
          const samples = samplesOf(tool, operation);
          return samples.length > 0 ? cell(samples, operation) : "";
        }),
      ]),
    ]);
  const speedUp = (samples: Result[], operation: Operation): string => {
    const peers = PEERS.map((peer) => samplesOf(peer, operation)).filter((peer) => peer.length > 0);
    return peers.length > 0
      ? (Math.min(...peers.map(medianSeconds)) / medianSeconds(samples)).toFixed(2)
      : "";
  };
  const sections = Object.entries(MEASURES).map(([title, cell]) => section(title, tools, cell));
  if (PEERS.some((peer) => tools.includes(peer)))
    sections.splice(1, 0, section("times faster than the fastest peer", tools, speedUp));
  return sections.join("\n\n");
}
