// A chart restarts pods with a checksum of their configuration. Where that holds a generated value, the checksum
// differs in every render, so it can be kept only for as long as the configuration stays.

import { entries, isObject, own } from "../objects/json.js";
import { ownersAt } from "../objects/managed-fields.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { itemText } from "../objects/path.js";
import { leaves } from "../objects/redact.js";
import { CONFIG_KINDS } from "../rules/kinds.js";
import { DEFAULT_MANAGER } from "../rules/managers.js";
import { pathOf, unmatched } from "./places.js";
import type { GeneratedValue, Rendered } from "./values.js";

/** The key of the value, or the name of the environment variable that has it. */
function labelOf({ owner, place }: GeneratedValue): string {
  const [last = "", parent] = pathOf(owner.object, place).toReversed();
  return last === "value" && isObject(parent) ? itemText(parent) : String(last);
}

/** A digest of random text also serves as a password, so its form alone does not make a value a checksum. */
export function isChecksum(value: GeneratedValue): boolean {
  const { place, template, owner } = value;
  if (CONFIG_KINDS.includes(kindOf(owner.object)) && place[0] !== "metadata") return false;
  if (/checksum/i.test(labelOf(value))) return true;
  if (!/annotations|labels/i.test(String(place.at(-2)))) return false;
  return (
    /hash|digest|sha\d|md5/i.test(labelOf(value)) || template.parts.some(({ form }) => form === "digest")
  );
}

/** Whether writing the object changes more than its metadata. */
export function changesContent(object: KubeObject, live: KubeObject | undefined): boolean {
  if (!live || unmatched({ ...object, metadata: undefined }, live).length > 0) return true;
  return ["data", "binaryData"].some((field) =>
    entries(own(live, field)).some(
      ([key]) =>
        own(own(object, field), key) === undefined &&
        ownersAt(live, [field, key]).some(({ manager }) => manager === DEFAULT_MANAGER),
    ),
  );
}

/** The objects that a checksum may be made of. `generating` are those that hold other generated values. */
export function inputsOf(
  checksum: GeneratedValue,
  all: readonly Rendered[],
  generating: ReadonlySet<Rendered>,
): Rendered[] {
  const { owner } = checksum;
  const names = new Set(leaves({ ...owner.object, metadata: undefined }));
  const configuration = all.filter((each) => each !== owner && CONFIG_KINDS.includes(kindOf(each.object)));
  const used = configuration.filter(({ object }) => names.has(object.metadata.name));
  // A password that `lookup` has found does not vary, so any Secret may hold one.
  const suspects = [
    (each: Rendered) => generating.has(each),
    (each: Rendered) => kindOf(each.object) === "Secret",
  ].flatMap((test) => [used.filter(test), configuration.filter(test)]);
  const varying = suspects.find(({ length }) => length > 0) ?? configuration;
  // One checksum can cover several objects. Its name may say that they are all Secrets.
  const label = labelOf(checksum);
  const isOfSecrets = /secret|password|credential/i.test(label) && !/config/i.test(label);
  return [...varying, ...used.filter(({ object }) => !isOfSecrets || kindOf(object) === "Secret")];
}
