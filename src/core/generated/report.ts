// What a plan says about generated values.
import { groupBy } from "../collections.js";
import type { Problem } from "../errors.js";
import { compact, isList, isObject, type Json } from "../objects/json.js";
import { describe, groupOf, keyOf, type Ref } from "../objects/object.js";
import { child, hasKey, type Path, pathText, startsWith } from "../objects/path.js";
import type { Change, Identity, Kept, Plan } from "../planning/plan.js";
import type { Settled } from "./keep.js";
import { pathOf } from "./places.js";

export interface Finding extends Settled {
  readonly ref: Ref;
}

function keyOfIdentity({ apiVersion, kind, namespace = "", name }: Identity): string {
  return keyOf({ group: groupOf(apiVersion), kind, namespace, name });
}

/** The path with an index for each list item. */
function indexed(object: Json, path: Path): Path {
  let node: Json | undefined = object;
  return path.map((segment) => {
    const step = isObject(segment) && isList(node) ? node.findIndex((item) => hasKey(item, segment)) : segment;
    node = child(node, step);
    return step;
  });
}

function marked(change: Change, { object, verdicts }: Finding): Change {
  const places = verdicts.filter(({ fate }) => fate === "anew").map(({ place }) => place);
  const fields = change.fields.map((field) => {
    const path = indexed(object, field.segments);
    return places.some((place) => startsWith(place, path)) ? { ...field, generated: true as const } : field;
  });
  return { ...change, fields };
}

function keptOf({ ref, object, verdicts }: Finding): Kept | [] {
  const fields = verdicts
    .filter(({ fate }) => fate === "kept")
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
    const finding = byKey.get(keyOfIdentity(change));
    return finding ? marked(change, finding) : change;
  });
  const kept = [...groupBy([...plan.kept, ...findings.flatMap(keptOf)], keyOfIdentity).values()].map(
    (all): Kept => ({ ...all[0], fields: all.flatMap(({ fields }) => fields) }),
  );
  return { ...plan, changes, kept };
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
