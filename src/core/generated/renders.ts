// How often a chart has to be rendered, and which objects of two renders are the same one.

import { groupBy } from "../collections.js";
import type { Json } from "../objects/json.js";
import { type KubeObject, keyOf, type Manifest, type Ref, refOf } from "../objects/object.js";
import { variations, withValue } from "./places.js";
import { decoded, partsIn, templateOf } from "./template.js";
import { relocated } from "./values.js";

/** So many renders agree by chance on a random character less than once in a hundred million times. */
const MAX_RENDERS = 8;
const SECONDS = /(?<!\d)(?:1\d{9}|20\d{12}|\d{6}(?!\d))|\d\d[-:._]\d\d[-:._]\d\d(?![-.\d])|\d\d:\d\d:\d\d/;
const DIGEST = /[0-9a-f]{8}/;

export interface Progress {
  readonly renders: number;
  /** The values that would be written over others in the cluster, as far as is known. */
  readonly overwriting: readonly Json[];
  /** An object is to be created, or to get new values. */
  readonly generating: boolean;
  readonly uncertain: boolean;
}

/**
 * Whether to render once more, and if so whether the clock must first show another second. A chart that
 * matches the cluster needs one render. A second finds what is generated. A third comes before any value is
 * overwritten, since a number from a small range is often the same twice.
 */
export function nextRender({
  renders,
  overwriting,
  generating,
  uncertain,
}: Progress): "now" | "later" | undefined {
  const enough = uncertain ? MAX_RENDERS : overwriting.length > 0 ? 3 : generating ? 2 : 1;
  if (renders >= enough) return undefined;
  const texts = overwriting.map((value) => decoded(String(value)));
  return texts.some((text) => SECONDS.test(text) || (renders > 1 && DIGEST.test(text))) ? "later" : "now";
}

/** For each object of the first render, that of another. Those with generated names pair up in their order. */
export function aligned(first: readonly Manifest[], other: readonly Manifest[]): (KubeObject | undefined)[] {
  const nameOf = ({ object }: Manifest): string => keyOf(refOf(object));
  const templateName = ({ object, source }: Manifest): string => `${object.kind} ${source.file}`;
  const [names, byName] = [new Set(first.map(nameOf)), groupBy(other, nameOf)];
  const renamed = groupBy(
    other.filter((each) => !names.has(nameOf(each))),
    templateName,
  );
  return first.map(
    (each) => (byName.get(nameOf(each))?.[0] ?? renamed.get(templateName(each))?.shift())?.object,
  );
}

/** The member that an earlier render made of an object whose name is generated. */
export function earlierName(
  ref: Ref,
  names: readonly string[],
  unmatchedMembers: readonly Ref[],
): Ref | undefined {
  const template = templateOf(ref.name, names);
  if (template.parts.length === 0) return undefined;
  return unmatchedMembers.find(
    (other) =>
      keyOf({ ...other, name: ref.name }) === keyOf(ref) &&
      other.name.length === ref.name.length &&
      partsIn(template, other.name),
  );
}

/** The object, which was made from the render `first`, with the generated values of the render `next`. */
export function withValuesOf(
  next: KubeObject | undefined,
  first: KubeObject,
  object: KubeObject,
): KubeObject {
  return variations(first, [next])
    .flatMap((each) => relocated(each, object))
    .reduce(
      (sum: Json, { place, value, others }) => withValue(sum, place, others[0] ?? value),
      object,
    ) as KubeObject;
}
