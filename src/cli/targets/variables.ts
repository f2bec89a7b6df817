// A target's variables and images: their values, and the check that every flag has had an effect.
import { type Resolved, resolveVariables } from "../../config/variables.js";
import { refuseInput } from "../../core/errors.js";
import type { Env, Used } from "../../manifests/source.js";
import {
  parseImageRule,
  parseImageRules,
  repositoryOf,
  unmatchedImage,
} from "../../manifests/substitute/images.js";
import { substituteText } from "../../manifests/substitute/references.js";
import type { Target } from "./target.js";

export interface Substitutes {
  readonly variables: Resolved["variables"];
  /** The target's and the flags' together. */
  readonly images: readonly string[];
}

/** A flag replaces the target's image for the same repository, under its old name or its new one. */
function withFlagImages(own: readonly string[], flags: readonly string[]): string[] {
  const given = parseImageRules(flags);
  const kept = parseImageRules(own).flatMap(({ text, repository, image }) => {
    if (given.some((rule) => rule.repository === repository)) return [];
    const later = given.find((rule) => rule.repository === repositoryOf(image));
    return later ? `${repository}=${later.image}` : text;
  });
  return [...kept, ...flags];
}

/** What a target's sources are read with. Every variable must have its value by now. */
export function substitutesOf({ declared, given, images, flagImages }: Target, env: Env): Substitutes {
  const { variables, faults } = resolveVariables(declared, given, env);
  refuseInput([...faults.values()]);
  const own = images.map((text) => substituteText(text, variables));
  return { variables, images: withFlagImages(own, flagImages) };
}

/**
 * A flag goes for all the chosen targets, and needs to fit only one. No target is written to before all
 * are planned, so the check is made when the last target has been read.
 */
export class FlagUse {
  readonly #targets = new Set<Target>();
  readonly #variables = new Set<string>();
  readonly #images = new Set<string>();

  check(target: Target, { images }: Substitutes, used: Used | undefined): void {
    this.#targets.add(target);
    for (const name of [...(used?.variables ?? []), ...(target.settingVariables ?? [])])
      this.#variables.add(name);
    for (const image of used?.images ?? []) this.#images.add(image);
    const isLast = this.#targets.size >= (target.chosen ?? 1);
    const unmatched = images.filter((text) => {
      const { image } = parseImageRule(text);
      return target.flagImages.includes(text) ? isLast && !this.#images.has(image) : !used?.images.has(image);
    });
    const unused = isLast ? [...target.given.keys()].filter((name) => !this.#variables.has(name)) : [];
    refuseInput([
      ...unused.map((name) => `nothing uses --var ${name}: \${${name}} stands in no manifest and no setting`),
      ...unmatched.map(unmatchedImage),
    ]);
  }
}
