import type { Guard } from "./guard.js";

/** Deletes come last so that nothing is ever missing. One that has to come first is an interruption. */
export const deleteFirst: Guard = {
  name: "delete-first",
  check: ({ first }) => (first?.interrupts ? `${first.reason}, so it would be deleted first` : undefined),
};

/** This guard blocks nothing. Its `--allow` turns admission's refusal into a second try after the other writes. */
export const unverified: Guard = { name: "unverified", check: () => undefined };
