import { unique } from "../collections.js";
import { hideInObject } from "../objects/hide-values.js";
import { equal, type Json } from "../objects/json.js";
import { withHookAnnotations } from "../objects/lifecycle-hooks.js";
import { keyOf, kindOf, type Ref, refOf } from "../objects/object.js";
import { withhold } from "../objects/secrecy.js";
import { type SensitiveValues, sensitiveValuesOf } from "../objects/sensitive-values.js";
import type { Observed } from "../plan/change.js";
import { allRules } from "../plan/options.js";
import type { PlannedRun } from "../plan/planned-run.js";
import type { Entry } from "./fingerprint.js";
import { copyFinder, onlyCopiesFrom } from "./origins.js";
import type { RevisionContent, StackRecord, StoredManifest } from "./record.js";

type Storable = Pick<Observed, "ref" | "manifest" | "asStated" | "source" | "sensitive">;

export function withoutSecretValues(
  { manifest, source, sensitive: withheld }: Storable,
  values: SensitiveValues,
): StoredManifest {
  const { value: object, pieces } = hideInObject(
    withHookAnnotations(withhold(manifest, withheld), manifest),
    values,
  );
  if (pieces.length > 0) return { object, source, withheld, redacted: true };
  return withheld.length > 0 ? { object, source, withheld } : { object, source };
}

/** Whether a manifest has one of the keys that version 2 added. */
export function hidesValues(manifests: readonly StoredManifest[]): boolean {
  return manifests.some(({ redacted, sensitiveValues }) => redacted || sensitiveValues);
}

export function manifestsByKey(content: RevisionContent | undefined): Map<string, StoredManifest> {
  return new Map(content?.manifests.map((each) => [keyOf(refOf(each.object)), each]));
}

/** Those who may read the record's namespace must not come by the Secrets of another through it. */
export function storedManifests(
  { objects, manifests, sensitiveValues }: Pick<PlannedRun, "objects" | "manifests" | "sensitiveValues">,
  recordNamespace: string,
  stored: readonly Storable[] = objects,
): StoredManifest[] {
  // A Secret's values are known again from the Secret. Those that a manifest names would be forgotten.
  const named = sensitiveValuesOf(manifests, () => []);
  const stated = objects.map(({ manifest }) => manifest);
  const secrets = stated.filter(
    (each) => kindOf(each) === "Secret" && each.metadata.namespace === recordNamespace,
  );
  const copiesOf = copyFinder(stated, recordNamespace);
  return stored.map((given) => {
    const each = given.asStated ? { ...given, manifest: given.asStated } : given;
    const hidden = each.ref.namespace !== recordNamespace && withoutSecretValues(each, sensitiveValues);
    if (hidden && !(hidden.withheld?.length === 0 && onlyCopiesFrom(secrets, each.manifest, sensitiveValues)))
      return hidden.redacted ? { ...hidden, copies: copiesOf(hidden.object, each.manifest) } : hidden;
    const { pieces } = hideInObject(each.manifest, hidden ? sensitiveValues : named);
    return {
      object: each.manifest,
      source: each.source,
      ...(pieces.length > 0 && { sensitiveValues: unique(pieces) }),
    };
  });
}

/** The members that a run neither states, prunes nor holds. */
export function untouchedMembers(
  { objects, prunes, held, forgotten }: PlannedRun,
  { index }: StackRecord,
): Entry[] {
  const planned = new Set([...objects, ...prunes, ...held].map(({ key }) => key));
  return index.members.filter((entry) => !planned.has(keyOf(entry)) && !forgotten.has(keyOf(entry)));
}

/** The whole stack as this run states it. Untouched members keep the manifest and the rules of the `earlier` content. */
export function contentAfter(
  planned: PlannedRun,
  record: StackRecord,
  earlier: RevisionContent | undefined,
  apiVersionOf: (ref: Ref) => string | undefined,
): RevisionContent {
  const byKey = manifestsByKey(earlier);
  const carried = untouchedMembers(planned, record).map((entry): StoredManifest => {
    const { group, kind, namespace, name } = entry;
    const apiVersion = apiVersionOf(entry) ?? `${group}/v1`;
    const object = { apiVersion, kind, metadata: { name, namespace: namespace || undefined } };
    return byKey.get(keyOf(entry)) ?? { object, source: { file: "the record", line: 1 }, unknown: true };
  });
  const { exact, managers } = planned.policy;
  const mask = allRules(earlier?.options.mask, planned.policy.mask);
  const ignore = allRules(earlier?.options.ignore, planned.policy.ignore);
  const manifests = [...storedManifests(planned, record.stack.namespace), ...carried];
  return {
    options: { exact, ignore, mask, managers },
    manifests,
    ...(planned.hooks?.stored.length && { hooks: planned.hooks.stored }),
  };
}

export function hasSameObjects(earlier: RevisionContent | undefined, content: RevisionContent): boolean {
  const objects = ({ manifests }: RevisionContent): Json =>
    Object.fromEntries(manifests.map(({ object }) => [keyOf(refOf(object)), object]));
  return earlier !== undefined && equal(objects(earlier), objects(content));
}
