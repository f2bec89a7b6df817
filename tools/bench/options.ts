import { resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { BUILT_COMMAND } from "../paths.js";
import { TOOLS, type Tool } from "./contenders.js";
import { OPERATIONS, type Operation } from "./workload.js";

export interface Options {
  readonly tools?: readonly Tool[];
  readonly operations: readonly Operation[];
  readonly latencies: readonly number[];
  readonly objects: readonly number[];
  readonly foreign: readonly number[];
  readonly trials?: number;
  readonly controllerManager?: boolean;
  readonly startup?: boolean;
  readonly crowded?: boolean;
  readonly project?: string;
  readonly values?: string;
  readonly targets?: readonly number[];
  readonly namespace: string;
  readonly command: string;
  readonly executable?: string;
}

function whole(least: number, step = 1): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) % step === 0) return Number(text);
    throw new InvalidArgumentError(
      `Give a ${step > 1 ? `multiple of ${step}` : "whole number"}, at least ${least}.`,
    );
  };
}

function oneOf<T extends string>(choices: readonly T[]): (text: string) => T {
  return (text) => {
    const choice = choices.find((one) => one === text);
    if (!choice) throw new InvalidArgumentError(`Choose from ${choices.join(", ")}.`);
    return choice;
  };
}

const listOf =
  <T>(parse: (text: string) => T) =>
  (text: string): T[] =>
    text.split(",").map(parse);
const path = (text: string): string => resolve(process.env.INIT_CWD ?? "", text);

export function parseOptions(): Options {
  return new Command("npm run bench --")
    .description("Times trueup beside its peers, each on a fresh control plane. Lists are comma-separated.")
    .option(
      "--tools <list>",
      `of ${TOOLS.join(", ")} (default: all, kapp if it is on PATH, executable if one is given)`,
      listOf(oneOf(TOOLS)),
    )
    .option("--operations <list>", "what to time", listOf(oneOf(OPERATIONS)), [...OPERATIONS])
    .option("--latencies <list>", "round trips in ms", listOf(whole(0)), [0, 30])
    .option("--objects <list>", "sizes of the stack", listOf(whole(10, 10)), [1000])
    .option("--foreign <list>", "numbers of other objects in the stack's namespace", listOf(whole(0, 5)), [0])
    .option("--trials <n>", "runs behind each median (default: 3; 31 with --startup)", whole(1))
    .option("--crowded", "put 5,000 pods and 2,000 Secrets of other people into the stack's namespace")
    .option("--controller-manager", "run the controllers, and let them write status between operations")
    .option("--startup", "instead, time commands that do nothing beside bare node")
    .option(
      "--project <folder>",
      "instead, time a folder of manifests beside kapp, or a chart beside Helm",
      path,
    )
    .option("--values <file>", "the values of the --project chart", path)
    .option("--targets <list>", "instead, time one `trueup sync` of this many targets", listOf(whole(1)))
    .option("--namespace <name>", "the stack's namespace", "bench")
    .option(
      "--command <file>",
      "the build of trueup to time: a package's trueup.cjs or an executable",
      path,
      BUILT_COMMAND,
    )
    .option("--executable <file>", "also time `set` and start-up with this single executable", path)
    .parse()
    .opts<Options>();
}
