// Takes the property test of `set` and `merge` further than `npm test` does, with other seeds.
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { startVitest } from "vitest/node";
import { main } from "./main.js";

await main(async () => {
  const { steps, seed } = parseArgs({
    options: {
      steps: { type: "string", default: "2000" },
      seed: { type: "string", default: String(randomInt(1e9)) },
    },
  }).values;
  if (![steps, seed].every((text) => /^[1-9]\d*$/.test(text)))
    throw new Error("--steps and --seed take a positive whole number");
  console.error(`To repeat this run: npm run soak -- --steps ${steps} --seed ${seed}`);
  Object.assign(process.env, { TRUEUP_SOAK_STEPS: steps, TRUEUP_SOAK_SEED: seed });
  await startVitest("test", ["test/cluster/fields/property.test.ts"], { run: true, reporters: ["verbose"] });
});
