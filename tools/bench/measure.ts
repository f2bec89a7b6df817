import { spawnSync } from "node:child_process";
import { which } from "../programs/search.js";
import { start } from "../run.js";

export interface Invocation {
  readonly file: string;
  readonly args: readonly string[];
  /** The whole environment. */
  readonly env?: NodeJS.ProcessEnv;
}

export interface Sample {
  readonly seconds: number;
  /** Peak resident memory, where GNU time is installed to measure it. */
  readonly megabytes?: number;
  readonly requests?: number;
}

const gnuTime = [which("gtime"), which("time")].find(
  (file) => file && spawnSync(file, ["-f", "%M", process.execPath, "-v"]).status === 0,
);

/** Times a whole process, which has to succeed. */
export async function timed({ file, args, env = {} }: Invocation): Promise<Sample> {
  const began = performance.now();
  const running = gnuTime
    ? start(gnuTime, ["-f", "\n%M", file, ...args], { env })
    : start(file, args, { env });
  const { code, stdout, stderr } = await running.done;
  const seconds = (performance.now() - began) / 1000;
  if (code !== 0) throw new Error(`${file} ${args.join(" ")} failed:\n${(stdout + stderr).slice(-1500)}`);
  return { seconds, megabytes: gnuTime ? Number(stderr.trimEnd().split("\n").at(-1)) / 1024 : undefined };
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice(Math.floor((sorted.length - 1) / 2), Math.floor(sorted.length / 2) + 1);
  return middle.reduce((sum, value) => sum + value, 0) / middle.length;
}
