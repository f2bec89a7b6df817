// What an input comes to, apart from the values that a chart generates anew for each render.

import { hash } from "node:crypto";
import { orNothing } from "../errors.js";
import { sameItems, type Variation, variations, withValue } from "../generated/places.js";
import { bare, decoded, partsIn, templateOf, tokensOf } from "../generated/template.js";
import { relocated } from "../generated/values.js";
import { isList, type Json, sortKeys, stringifyJson } from "../objects/json.js";
import { normalize } from "../objects/normalize.js";
import { type KubeObject, kindOf, type Manifest, RENDERED } from "../objects/object.js";
import { valueAt } from "../objects/path.js";

/** Two random values may begin or end alike, so the word around a generated part does not count as fixed. */
const WORD = "[A-Za-z0-9+/=]+";
const [FIRST_WORD, LAST_WORD] = [new RegExp(`^${WORD}`), new RegExp(`(?<![A-Za-z0-9+/=])${WORD}$`)];

/** What every render has in the variation's place. `undefined` if `stated` is not one of the generated values. */
function fixedPart(
  { value, others }: Variation,
  stated: Json | undefined,
  isBase64: boolean,
): Json | undefined {
  if (isList(value))
    return isList(stated) && sameItems(value, stated)
      ? value.map((item) => stringifyJson(item)).sort()
      : undefined;
  const [text = "", given = "", ...texts] = [value, stated, ...others].map((each) =>
    decoded(String(each), isBase64),
  );
  const tokens = tokensOf(text);
  if ([given, ...texts].every((other) => sameItems(tokens, tokensOf(other)))) return tokens.sort();
  const template = templateOf(text, texts);
  const last = template.fixed.length - 1;
  const fixed = template.fixed.map((piece, k) => {
    const rest = k > 0 ? bare(piece).replace(FIRST_WORD, "") : bare(piece);
    return k < last ? rest.replace(LAST_WORD, "") : rest;
  });
  const fits = given === text || partsIn(template, given) !== undefined;
  return stated !== undefined && fits ? [fixed.join("")] : undefined;
}

function comparable(object: KubeObject, namespace: string): KubeObject {
  const stated = object.metadata.namespace ?? "";
  return (
    orNothing(() => normalize(object, { subresources: ["status"] }, stated === namespace ? "" : stated)) ??
    object
  );
}

function generatedIn(manifest: Manifest, namespace: string): Variation[] {
  const { chart, index = 0 } = manifest[RENDERED] ?? {};
  const [first, ...others] = (chart?.renders ?? []).map(
    (render) => render[index] && comparable(render[index], namespace),
  );
  return first ? variations(first, others) : [];
}

export function hasGeneratedValues(manifest: Manifest): boolean {
  return generatedIn(manifest, "").length > 0;
}

/**
 * A text that is the same for the same objects, in whatever order, files and renders they come. It is derived
 * from secret values. `namespace` is where objects go that name none.
 */
export function inputText(manifests: readonly Manifest[], namespace: string): string {
  const digests = manifests.map((manifest) => {
    const object = comparable(manifest.object, namespace);
    const fixed = generatedIn(manifest, namespace).reduce((sum: Json, variation) => {
      const [{ place } = variation] = [relocated(variation, object)].flat();
      const isBase64 = place[0] === (kindOf(object) === "Secret" ? "data" : "binaryData");
      const part = fixedPart(variation, valueAt(object, place), isBase64);
      return part === undefined ? sum : withValue(sum, place, part);
    }, object);
    return hash("sha256", stringifyJson(sortKeys(fixed)));
  });
  return [namespace, ...digests.sort()].join();
}
