import { TrueupError } from "../core/errors.js";
import type { Used } from "../manifests/source.js";
import { parseImageRule, unmatchedImage } from "../manifests/substitute/images.js";
import type { Variables } from "../manifests/substitute/references.js";
import type { ReadOptions } from "./options.js";

export function variablesOf({ variables = {} }: ReadOptions): Variables {
  return new Map(
    Object.entries(variables).map(([name, given]) => [
      name,
      typeof given === "object" ? { ...given, text: given.value } : { value: given, text: String(given) },
    ]),
  );
}

/** A misspelt name would leave its reference in the manifests, and a misspelt repository the old image. */
export function refuseUnused({ variables = {}, images = [] }: ReadOptions, used: Used | undefined): void {
  const messages = [
    ...Object.keys(variables)
      .filter((name) => !used?.variables.has(name))
      .map((name) => `nothing uses the variable ${name}`),
    ...images.filter((text) => !used?.images.has(parseImageRule(text).image)).map(unmatchedImage),
  ];
  if (messages.length === 0) return;
  throw new TrueupError(
    "input",
    messages.map((message) => ({ message })),
  );
}
