// Objects as kubectl prints them, but for their secret values.

import { inputError } from "../../core/errors.js";
import { fillTemplate } from "../../core/jsonpath/evaluate.js";
import { parseTemplate } from "../../core/jsonpath/parse.js";
import { goJson } from "../../core/objects/go-json.js";
import { hideInJson, hideInObject } from "../../core/objects/hide-values.js";
import { equal, type Json, own } from "../../core/objects/json.js";
import { groupKind, type KubeObject, kindOf, type Ref, withMetadata } from "../../core/objects/object.js";
import { rewriteAt } from "../../core/objects/pattern.js";
import { mapLeaves, secretsOf } from "../../core/objects/secrecy.js";
import type { SensitiveValues } from "../../core/objects/sensitive-values.js";
import { printable } from "../../render/escape.js";
import { toYaml } from "../../render/yaml.js";

const MASK = "***";

/** `deployment.apps/web`. */
export function resourceName(ref: Ref): string {
  return printable(`${groupKind(ref).toLowerCase()}/${ref.name}`);
}

/** Masks the sensitive values that stand outside sensitive fields, and marks those that the twin does not have there. */
function maskCopies(
  object: KubeObject,
  twin: KubeObject | undefined,
  values: SensitiveValues,
  changed: string,
): KubeObject {
  const { value: masked, pieces } = hideInObject(object, values, MASK);
  if (pieces.length === 0 || !twin) return masked;
  const marked = mapLeaves(object, twin, (leaf, other, key) => {
    if (other === undefined || equal(leaf, other)) return leaf;
    const here = hideInJson(leaf, values, key, changed);
    return equal(here.pieces, hideInJson(other, values, key).pieces) ? leaf : here.value;
  });
  return hideInObject(marked as KubeObject, values, MASK).value;
}

interface Showing {
  readonly managedFields: boolean;
  readonly values: SensitiveValues;
  /** The other version of the object, and which of the two this one is. */
  readonly beside?: { readonly twin: KubeObject | undefined; readonly side: "before" | "after" };
}

/** The only way in which `apply` and `diff` show an object. */
export function shown(object: KubeObject, { managedFields, values, beside }: Showing): KubeObject {
  const secrets = secretsOf([object, beside?.twin]);
  const changed = `${MASK} (${beside?.side})`;
  const mask = (leaf: Json, twin: Json | undefined): Json =>
    twin === undefined || equal(leaf, twin) ? MASK : changed;
  const open = rewriteAt(object, secrets, (value, twin) => mapLeaves(value, twin, mask), beside?.twin);
  const safe = kindOf(object) === "Secret" ? open : maskCopies(open, beside?.twin, values, changed);
  // The keys of list items stand in managedFields, and they are values. A Secret has no lists.
  const revealing = secrets.length > 0 && kindOf(object) !== "Secret";
  return managedFields && !revealing ? safe : withMetadata(safe, { managedFields: undefined });
}

/** Prints the applied objects as one document, and each pruned one as another. */
export type Printer = (applied: readonly KubeObject[], pruned: readonly KubeObject[]) => string;

function documents(applied: readonly KubeObject[], pruned: readonly KubeObject[]): Json[] {
  const list = { apiVersion: "v1", kind: "List", metadata: {}, items: applied };
  return [...(applied.length > 1 ? [list] : applied), ...pruned];
}

/** kubectl's list is a Go struct, whose fields keep their order. */
function jsonDocument(document: Json): string {
  const step = "    ";
  const items = own(document, "kind") === "List" ? own(document, "items") : undefined;
  if (!items) return `${goJson(document, step)}\n`;
  const fields = [
    '"kind": "List"',
    '"apiVersion": "v1"',
    '"metadata": {}',
    `"items": ${goJson(items, step, step)}`,
  ];
  return `{\n${fields.map((field) => step + field).join(",\n")}\n}\n`;
}

/** The printer for `yaml`, `json`, `jsonpath` or `jsonpath-as-json`. */
export function printerFor(format: string, template: string | undefined, strict: boolean): Printer {
  const each =
    (print: (document: Json) => string, between = ""): Printer =>
    (applied, pruned) =>
      documents(applied, pruned).map(print).join(between);
  if (format === "yaml") return each(toYaml, "---\n");
  if (format === "json") return each(jsonDocument);
  if (!template) throw inputError(`-o ${format} needs a template: -o ${format}='{.metadata.name}'`);
  const parts = parseTemplate(template);
  return each((document) => fillTemplate(parts, document, strict, format === "jsonpath-as-json"));
}
