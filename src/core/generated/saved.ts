// A saved plan holds no secret value, so `run` renders again. What else was generated must stay as it was shown.

import { equal, type Json } from "../objects/json.js";
import { groupOf, type KubeObject, type Manifest } from "../objects/object.js";
import { valueAt } from "../objects/path.js";
import { HIDDEN } from "../objects/redact.js";
import { withValue } from "./places.js";
import type { Finding } from "./report.js";

/** The saved manifest of the same object. One with a generated name is known by its template. */
function savedFor({ ref, verdicts, source }: Finding, saved: Iterable<Manifest>): Manifest | undefined {
  const isNamedAnew = verdicts.some(
    ({ place, fate }) => fate === "anew" && equal(place, ["metadata", "name"]),
  );
  return [...saved].find(
    ({ object, source: { file } }) =>
      object.kind === ref.kind &&
      groupOf(object.apiVersion) === ref.group &&
      (object.metadata.namespace ?? "") === ref.namespace &&
      (isNamedAnew ? file === source.file : object.metadata.name === ref.name),
  );
}

/** Newly rendered manifests with the generated values that a saved plan holds. Secret ones stay new. */
export function withSavedValues(
  manifests: readonly Manifest[],
  findings: readonly Finding[],
  saved: readonly Manifest[],
): Manifest[] {
  const byObject = new Map(findings.map((each) => [each.object, each]));
  const unclaimed = new Set(saved);
  return manifests.map((manifest) => {
    const finding = byObject.get(manifest.object);
    const stored = finding && savedFor(finding, unclaimed);
    if (!stored) return manifest;
    unclaimed.delete(stored);
    const object = finding.verdicts
      .filter(({ secret }) => !secret)
      .reduce((sum: Json, { place }) => {
        const value = valueAt(stored.object, place);
        return value === undefined || String(value).includes(HIDDEN) ? sum : withValue(sum, place, value);
      }, manifest.object);
    return { ...manifest, object: object as KubeObject };
  });
}
