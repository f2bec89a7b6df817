import { fileURLToPath } from "node:url";

export function fromRoot(path: string): string {
  return fileURLToPath(new URL(`../${path}`, import.meta.url));
}

export const BUILT_COMMAND = fromRoot("dist/trueup.cjs");
