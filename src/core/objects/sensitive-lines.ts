import { entries } from "./json.js";
import { type KubeObject, kindOf, type Manifest } from "./object.js";
import { type SensitiveValues, sensitiveValuesOf, statedValues } from "./sensitive-values.js";

/** Shorter lines, such as `}` or `data:`, stand in too many places by chance. */
const MIN_LINE_LENGTH = 8;

/** The lines of those sensitive values that have several. A log arrives line by line, so it never holds such a value whole. */
export function sensitiveLinesOf(
  manifests: readonly Manifest[],
  objects: readonly KubeObject[],
): SensitiveValues {
  const secrets = objects
    .filter((object) => kindOf(object) === "Secret")
    .flatMap(({ data }) => entries(data).map(([, value]) => Buffer.from(String(value), "base64").toString()));
  const lines = [...statedValues(manifests), ...secrets]
    .map((value) => value.trim().split(/[\r\n]+/))
    .flatMap((each) => (each.length > 1 ? each : []))
    .filter((line) => line.trim().length >= MIN_LINE_LENGTH);
  return sensitiveValuesOf([{ sensitiveValues: lines }], () => []);
}
