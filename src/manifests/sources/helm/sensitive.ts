// Finds where a chart has put the sensitive values that it was given.
import { hash } from "node:crypto";
import { unique } from "../../../core/collections.js";
import type { Manifest } from "../../../core/objects/object.js";
import { type FieldPath, withSensitiveFields } from "../../../core/objects/secrecy.js";
import { sensitiveValuesOf } from "../../../core/objects/sensitive-values.js";
import { pathsWhere } from "../../leaves.js";

/** A shorter value is found only as a word of its own. */
const MIN_SEARCHED_LENGTH = 4;
/** A shorter line of a value, such as one with a single keyword, is more likely to be met by chance. */
const MIN_LINE_LENGTH = 8;
const WORD = /[\p{L}\p{N}_.-]+/gu;
/** A generated certificate has short words by chance, and others in each render. */
const OPAQUE = /[\w+/]{32,}/g;

/** A template may indent a value's lines, or use only some of them. */
function withLines(value: string): string[] {
  const lines = value.split("\n").map((line) => line.trim());
  return [value, ...lines.filter((line) => line.length >= MIN_LINE_LENGTH && !line.startsWith("-----"))];
}

/** Helm reads every number as a float, which a template prints as 1.234567e+06 if it is that large, or very small. */
function asGoPrints(value: string): string[] {
  const size = /^-?[\d.]+(?:e[+-]\d+)?$/.test(value) ? Math.abs(Number(value)) : 0;
  if (!(size >= 1e6 || (size > 0 && size < 1e-4))) return [];
  return [
    Number(value)
      .toExponential()
      .replace(/(?<=e[+-])\d$/, "0$&"),
  ];
}

export function markSensitive(manifests: readonly Manifest[], given: readonly string[]): Manifest[] {
  const values = unique([...given.flatMap(withLines), ...given.flatMap(asGoPrints)]);
  const search = sensitiveValuesOf([{ sensitiveValues: values }], () => []);
  const short = values.map((value) => value.trim()).filter(({ length }) => length < MIN_SEARCHED_LENGTH);
  const words = new Set(short.flatMap((value) => [value, Buffer.from(value).toString("base64")]));
  const holdsValue = (text: string): boolean =>
    search.find(text).length > 0 ||
    (words.size > 0 &&
      [text.trim(), ...(text.replace(OPAQUE, "").match(WORD) ?? [])].some(
        (word) => word !== "" && words.has(word),
      ));
  // A weak password can be guessed from its digest, and from that of the Secret's template.
  const digests = new Set(
    given.flatMap((value) => ["sha1", "sha256", "sha512"].map((name) => hash(name, value))),
  );
  const isChecksum = (text: string, path: FieldPath): boolean =>
    digests.has(text) || (path.at(-2) === "annotations" && /^[\da-f]{64}$/.test(text));
  const sensitiveValues = [...(manifests[0]?.sensitiveValues ?? []), ...values];
  return manifests.map((manifest) => {
    const paths = pathsWhere(
      manifest.object,
      (leaf, path) =>
        typeof leaf !== "boolean" && (holdsValue(String(leaf)) || isChecksum(String(leaf), path)),
    );
    // The annotation must not spell out a key that holds a value, so it names the map.
    const named = paths.map((path) => {
      const first = path[0] === "metadata" ? 2 : 1;
      const depth = path.findIndex((step, index) => index >= first && search.find(String(step)).length > 0);
      return depth < 0 ? path : path.slice(0, depth);
    });
    return { ...manifest, object: withSensitiveFields(manifest.object, named), sensitiveValues };
  });
}
