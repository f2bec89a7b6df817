// What a plan says about generated values.

import { groupBy } from "../collections.js";
import { orNothing, type Problem } from "../errors.js";
import { hideInJson } from "../objects/hide-values.js";
import { compact, equal, isList, isObject, type Json } from "../objects/json.js";
import { normalize } from "../objects/normalize.js";
import {
  describe,
  groupOf,
  type KubeObject,
  keyOf,
  type Manifest,
  type Ref,
  type Source,
} from "../objects/object.js";
import { child, hasKey, type Path, pathText, startsWith, valueAt } from "../objects/path.js";
import { HIDDEN } from "../objects/redact.js";
import { type SensitiveValues, sensitiveValuesOf } from "../objects/sensitive-values.js";
import { type Change, type Field, type Identity, type Kept, keyOfChange, type Plan } from "../plan/plan.js";
import type { Settled } from "./keep.js";
import { pathOf, withValue } from "./places.js";

export interface Finding extends Settled {
  readonly ref: Ref;
  readonly source: Source;
  /** The selector picks it. */
  readonly picked: boolean;
}

/** The path with an index for each list item. */
function indexed(object: Json, path: Path): Path {
  let node: Json | undefined = object;
  return path.map((segment) => {
    const step =
      isObject(segment) && isList(node) ? node.findIndex((item) => hasKey(item, segment)) : segment;
    node = child(node, step);
    return step;
  });
}

function marked(change: Change, { object, verdicts }: Finding): Change {
  const places = verdicts.filter(({ decision }) => decision === "anew").map(({ place }) => place);
  const fields = change.fields.map((field) => {
    const path = indexed(object, field.segments);
    return places.some((place) => startsWith(place, path)) ? { ...field, generated: true as const } : field;
  });
  return { ...change, fields };
}

function keptOf({ ref, object, verdicts }: Finding): Kept | [] {
  const fields = verdicts
    .filter(({ decision }) => decision === "kept")
    .map(({ place }) => pathOf(object, place))
    .map((segments) => ({ path: pathText(segments), segments, generated: true as const }));
  const { kind, namespace, name } = ref;
  const identity = compact({ apiVersion: object.apiVersion, kind, namespace: namespace || undefined, name });
  return fields.length > 0 ? { ...identity, fields } : [];
}

/** The plan with the generated values that stay among its kept fields, and a mark on those that are made anew. */
export function withFindings(plan: Plan, findings: readonly Finding[]): Plan {
  if (findings.length === 0) return plan;
  const byKey = new Map(findings.map((each) => [keyOf(each.ref), each]));
  const changes = plan.changes.map((change) => {
    const finding = byKey.get(keyOfChange(change));
    return finding ? marked(change, finding) : change;
  });
  return { ...plan, changes, kept: joined([...plan.kept, ...findings.flatMap(keptOf)]) };
}

function joined(kept: readonly Kept[]): Kept[] {
  return [...groupBy(kept, keyOfChange).values()].map((all) => ({
    ...all[0],
    fields: all.flatMap(({ fields }) => fields),
  }));
}

/** The plan with what its saved version says about generated values. */
export function withSavedFindings(plan: Plan, saved: Plan): Plan {
  const idOf = (owner: Identity, { path }: Field): string => `${keyOfChange(owner)} ${path}`;
  const anew = new Set(saved.changes.flatMap((each) => generatedIn(each).map((field) => idOf(each, field))));
  const changes = plan.changes.map((change) => ({
    ...change,
    fields: change.fields.map((field) =>
      anew.has(idOf(change, field)) ? { ...field, generated: true as const } : field,
    ),
  }));
  const kept = saved.kept.map((each) => ({ ...each, fields: generatedIn(each) }));
  return {
    ...plan,
    changes,
    kept: joined([...plan.kept, ...kept.filter(({ fields }) => fields.length > 0)]),
  };
}

function generatedIn({ fields }: Kept): Field[] {
  return fields.filter(({ generated }) => generated);
}

/** Helm would have renewed a certificate with each upgrade. */
export function expiryWarnings(findings: readonly Finding[]): Problem[] {
  return findings.flatMap(({ ref, object, verdicts }) => {
    const { place, expires } = verdicts.find((each) => each.expires) ?? {};
    if (!place) return [];
    const what = `the generated certificate in ${pathText(pathOf(object, place))} is valid until ${expires}`;
    return { message: `${describe(ref)}: ${what}. Renew it with --regenerate ${ref.kind}/${ref.name}.` };
  });
}

// A saved plan holds no secret value, so `run` renders again. What else was generated must stay as it was shown.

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
