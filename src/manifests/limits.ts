const MIB = 1024 * 1024;

/** What one run reads at most. docs/sources.md states the same figures. */
export const LIMITS = {
  bytes: 256 * MIB,
  objects: 100_000,
  values: 20_000_000,
  documentValues: 4_000_000,
  scalarBytes: 8 * MIB,
  aliasBytes: 32 * MIB,
  depth: 200,
  problems: 1000,
  downloadSeconds: 120,
  programSeconds: 300,
} as const;

/** What is left of the limits that hold across documents and files. */
export interface Budget {
  bytes: number;
  values: number;
}

export function fullBudget(): Budget {
  return { bytes: LIMITS.bytes, values: LIMITS.values };
}

export function count(amount: number): string {
  return amount.toLocaleString("en-US");
}

export function size(bytes: number): string {
  return `${bytes / MIB} MiB`;
}

export const TOO_LARGE = `the input is larger than the limit of ${size(LIMITS.bytes)}; split it into several stacks`;
export const TOO_DEEP = `nesting is deeper than the limit of ${LIMITS.depth} levels`;
