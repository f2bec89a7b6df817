// A saved plan holds no secret value, so `run` renders again. What else was generated must stay as it was shown.

import { orNothing } from "../errors.js";
import { hideInJson } from "../objects/hide-values.js";
import { equal, type Json } from "../objects/json.js";
import { normalize } from "../objects/normalize.js";
import { groupOf, type KubeObject, type Manifest } from "../objects/object.js";
import { valueAt } from "../objects/path.js";
import { HIDDEN } from "../objects/redact.js";
import { type SensitiveValues, sensitiveValuesOf } from "../objects/sensitive-values.js";
import { withValue } from "./places.js";
import type { Finding } from "./report.js";

/** The saved manifest of the same object. One with a generated name is known by its template. */
function savedFor({ ref, verdicts, source }: Finding, saved: Iterable<Manifest>): Manifest | undefined {
  const isNamedAnew = verdicts.some(
    ({ place, decision }) => decision === "anew" && equal(place, ["metadata", "name"]),
  );
  return [...saved].find(
    ({ object, source: { file } }) =>
      object.kind === ref.kind &&
      groupOf(object.apiVersion) === ref.group &&
      (object.metadata.namespace ?? "") === ref.namespace &&
      (isNamedAnew ? file === source.file : object.metadata.name === ref.name),
  );
}

/** A saved text may have a Secret's value hidden beside its generated part. The new text has that value. */
function revealed(
  saved: Json | undefined,
  fresh: Json | undefined,
  values: SensitiveValues,
): Json | undefined {
  if (typeof saved !== "string" || !saved.includes(HIDDEN)) return saved;
  const [around, { pieces }] = [saved.split(HIDDEN), hideInJson(fresh ?? null, values)];
  return pieces.length === around.length - 1
    ? around.map((text, k) => text + (pieces[k] ?? "")).join("")
    : undefined;
}

/** Newly rendered manifests with the generated values that a saved plan holds. Secret ones stay new. */
export function withSavedValues(
  manifests: readonly Manifest[],
  findings: readonly Finding[],
  saved: readonly Manifest[],
): Manifest[] {
  const byObject = new Map(findings.map((each) => [each.object, each]));
  const values = sensitiveValuesOf(manifests, () =>
    manifests.flatMap(({ object }) => orNothing(() => normalize(object, { subresources: [] }, "")) ?? []),
  );
  const unused = new Set(saved);
  return manifests.map((manifest) => {
    const finding = byObject.get(manifest.object);
    const stored = finding && savedFor(finding, unused);
    if (!stored) return manifest;
    unused.delete(stored);
    const object = finding.verdicts
      .filter(({ secret }) => !secret)
      .reduce((sum: Json, { place }) => {
        const value = revealed(valueAt(stored.object, place), valueAt(manifest.object, place), values);
        return value === undefined ? sum : withValue(sum, place, value);
      }, manifest.object);
    return { ...manifest, object: object as KubeObject };
  });
}
