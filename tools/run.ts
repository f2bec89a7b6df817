import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";

export interface RunOptions {
  readonly stdin?: string | Uint8Array;
  readonly cwd?: string;
  /** The whole environment, by default this process's. */
  readonly env?: NodeJS.ProcessEnv;
}

export interface Finished {
  /** Null when a signal ended the program. */
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Running {
  readonly child: ChildProcessWithoutNullStreams;
  /** What it has printed so far. */
  readonly output: { stdout: string; stderr: string };
  readonly done: Promise<Finished>;
}

export function start(file: string, args: readonly string[], options: RunOptions = {}): Running {
  const child = spawn(file, args, { cwd: options.cwd, env: options.env });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text: string) => {
      output[stream] += text;
    });
  }
  // A program may end without reading its input.
  child.stdin.on("error", () => {}).end(options.stdin);
  const done = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
  return { child, output, done };
}

/** Runs a program that has to succeed, and returns what it printed. */
export async function succeed(
  file: string,
  args: readonly string[],
  options: RunOptions = {},
): Promise<string> {
  const { code, signal, stdout, stderr } = await start(file, args, options).done;
  if (code !== 0)
    throw new Error(`${file} ${args.join(" ")} failed (${signal ?? code}):\n${stderr || stdout}`);
  return stdout;
}
