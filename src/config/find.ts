import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { inputError } from "../core/errors.js";

export const CONFIG_NAME = "trueup.yaml";

export function configIn(folder: string): string | undefined {
  const [found, other] = [CONFIG_NAME, "trueup.yml"].map((name) => join(folder, name)).filter(existsSync);
  if (other) throw inputError(`both ${found} and ${other} exist; remove one`);
  return found;
}

/** The config in this folder, or in the nearest one above it. */
export function findConfig(folder: string): string | undefined {
  return configIn(folder) ?? (dirname(folder) === folder ? undefined : findConfig(dirname(folder)));
}
