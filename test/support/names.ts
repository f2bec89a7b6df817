import { randomBytes } from "node:crypto";

/** The random parts of the names that the running test file has been given. */
export const givenSuffixes = new Set<string>();

/** A DNS label that no other test has, for anything cluster-wide on the shared control plane. */
export function uniqueName(prefix = "t"): string {
  const suffix = randomBytes(5).toString("hex");
  givenSuffixes.add(suffix);
  return `${prefix}-${suffix}`;
}
