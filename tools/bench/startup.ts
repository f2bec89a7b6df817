import { commandLine } from "../command.js";
import { type Invocation, type Sample, timed } from "./measure.js";
import type { Options } from "./options.js";
import { medianSeconds } from "./report.js";
import { table } from "./table.js";

/** The package prints its version without loading the rest, so a help text is timed too. */
const LINES = ["--version", "set --help"];

/** Times commands that do next to nothing, beside a node that does nothing. */
export async function startup({ command, executable, trials = 31 }: Options): Promise<void> {
  const rows: { name: string; invocation: Invocation; samples: Sample[] }[] = [
    { name: "node -e ''", invocation: { file: process.execPath, args: ["-e", ""] }, samples: [] },
  ];
  for (const [build, file] of Object.entries({ trueup: command, executable })) {
    if (!file) continue;
    for (const line of LINES)
      rows.push({ name: `${build} ${line}`, invocation: commandLine(file, line.split(" ")), samples: [] });
  }
  for (let round = 0; round < trials; round++) {
    for (const { invocation, samples } of rows) samples.push(await timed(invocation));
  }
  console.log(`\n## Start-up, median of ${trials}\n`);
  console.log(
    table([
      ["", "ms"],
      ...rows.map(({ name, samples }) => [name, (medianSeconds(samples) * 1000).toFixed(1)]),
    ]),
  );
}
