import { type Sample, timed } from "./measure.js";
import type { Options } from "./options.js";
import { medianSeconds } from "./report.js";
import { table } from "./table.js";

/** Times `trueup --version` beside a node that does nothing. */
export async function startup({ command, trials = 31 }: Options): Promise<void> {
  const bare: Sample[] = [];
  const ours: Sample[] = [];
  for (let round = 0; round < trials; round++) {
    bare.push(await timed({ file: process.execPath, args: ["-e", ""] }));
    ours.push(await timed({ file: process.execPath, args: [command, "--version"] }));
  }
  const row = (name: string, seconds: number): string[] => [name, (seconds * 1000).toFixed(1)];
  console.log(`\n## Start-up, median of ${trials}\n`);
  console.log(
    table([
      ["", "ms"],
      row("node -e ''", medianSeconds(bare)),
      row("trueup --version", medianSeconds(ours)),
      row("difference", medianSeconds(ours) - medianSeconds(bare)),
    ]),
  );
}
