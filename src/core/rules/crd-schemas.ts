// The API server prunes from a custom resource every field that its CRD's schema does not declare.
import { unique } from "../collections.js";
import { dig, entries, equal, isList, type Json, listAt, own, textAt } from "../objects/json.js";
import type { KubeObject, Resource } from "../objects/object.js";
import { pathText } from "../objects/path.js";
import { definedBy, definesKind } from "./kinds.js";

const PRESERVE_UNKNOWN = "x-kubernetes-preserve-unknown-fields";
const ANY_VALUE: Json = { [PRESERVE_UNKNOWN]: true };
/** A resource, also an embedded one, keeps these without declaring them. */
const IMPLICIT = ["apiVersion", "kind", "metadata"];

/** A schema that objects are stored under, and one that a CRD update would prune them by. */
export interface SchemaChange {
  /** Where the objects can be read in the shape of `before`. Absent if no served version has that shape. */
  readonly resource: Resource | undefined;
  readonly before: Json;
  readonly after: Json;
}

const preservesUnknown = (schema: Json): boolean => own(schema, PRESERVE_UNKNOWN) === true;
const isResource = (schema: Json): boolean => own(schema, "x-kubernetes-embedded-resource") === true;

function undeclaredSchema(schema: Json): Json | undefined {
  const additional = own(schema, "additionalProperties");
  if (additional) return additional === true ? {} : additional;
  return preservesUnknown(schema) ? ANY_VALUE : undefined;
}

/** Nothing, for a field that is pruned. */
function fieldSchema(schema: Json, key: string): Json | undefined {
  if (isResource(schema) && IMPLICIT.includes(key)) return ANY_VALUE;
  return dig(schema, "properties", key) ?? undeclaredSchema(schema);
}

/** A list that preserves unknown fields does so for its items. */
function itemSchema(schema: Json): Json {
  const items = Object.fromEntries(entries(own(schema, "items")));
  return preservesUnknown(schema) ? { ...items, [PRESERVE_UNKNOWN]: true } : items;
}

/** Whether some value could hold a field under `before` that `after` prunes. */
function narrows(before: Json | undefined, after: Json | undefined): boolean {
  if (before === undefined || after === ANY_VALUE || equal(before, after)) return false;
  if (after === undefined) return true;
  const keys = unique(
    [before, after].flatMap((each) => entries(own(each, "properties")).map(([key]) => key)),
  );
  return (
    keys.some((key) => narrows(fieldSchema(before, key), fieldSchema(after, key))) ||
    (isResource(before) && !isResource(after)) ||
    narrows(undeclaredSchema(before), undeclaredSchema(after)) ||
    ([before, after].some((each) => own(each, "items")) && narrows(itemSchema(before), itemSchema(after)))
  );
}

function versionsOf(crd: KubeObject) {
  return listAt(crd, "spec", "versions").map((version) => {
    const root = Object.fromEntries(entries(dig(version, "schema", "openAPIV3Schema")));
    const prunes = dig(crd, "spec", "preserveUnknownFields") !== true;
    return {
      apiVersion: `${textAt(crd, "spec", "group")}/${textAt(version, "name")}`,
      served: own(version, "served") === true,
      storage: own(version, "storage") === true,
      schema: prunes ? { ...root, "x-kubernetes-embedded-resource": true } : ANY_VALUE,
    };
  });
}

/** Without a conversion webhook, an object has the same fields at every version. */
export function convertsByWebhook(crd: KubeObject): boolean {
  return textAt(crd, "spec", "conversion", "strategy") === "Webhook";
}

/** The ways in which an update of a CRD could prune fields. None for any other kind. */
export function narrowedSchemas(live: KubeObject, updated: KubeObject): SchemaChange[] {
  if (!definesKind(live)) return [];
  const resources = definedBy(live);
  const successors = versionsOf(updated);
  return versionsOf(live).flatMap((old) => {
    const resource =
      resources.find(({ apiVersion }) => apiVersion === old.apiVersion) ??
      (convertsByWebhook(live) ? undefined : resources[0]);
    return successors
      .filter((next) =>
        next.apiVersion === old.apiVersion
          ? old.storage || (old.served && (next.served || next.storage))
          : old.storage && next.storage && !convertsByWebhook(updated),
      )
      .filter((next) => narrows(old.schema, next.schema))
      .map((next) => ({ resource, before: old.schema, after: next.schema }));
  });
}

/** Whether the server would fill in this very value by itself, so that nothing is lost with it. */
function isDefault(value: Json, schema: Json): boolean {
  const preset = own(schema, "default");
  if (equal(value, preset)) return true;
  return (
    equal(preset, {}) &&
    entries(value).every(([key, inner]) => isDefault(inner, fieldSchema(schema, key) ?? {}))
  );
}

function prunedAt(value: Json, before: Json, after: Json, place: string): string[] {
  if (after === ANY_VALUE) return [];
  if (isList(value)) {
    const [was, is] = [itemSchema(before), itemSchema(after)];
    return value.flatMap((item) => prunedAt(item, was, is, `${place}[*]`));
  }
  return entries(value).flatMap(([key, inner]) => {
    const [was, is] = [fieldSchema(before, key), fieldSchema(after, key)];
    if (was === undefined || inner === null) return [];
    const path = place ? place + pathText(["_", key]).slice(1) : pathText([key]);
    if (is !== undefined) return prunedAt(inner, was, is, path);
    return isDefault(inner, was) ? [] : [path];
  });
}

/** The fields that the object holds and the new schema prunes: `spec.size`, `spec.disks[*].type`. */
export function prunedFrom(object: KubeObject, { before, after }: SchemaChange): string[] {
  return unique(prunedAt(object, before, after, ""));
}
