import { randomBytes } from "node:crypto";

/** A DNS label that no other test has, for anything cluster-wide on the shared control plane. */
export function uniqueName(prefix = "t"): string {
  return `${prefix}-${randomBytes(5).toString("hex")}`;
}
