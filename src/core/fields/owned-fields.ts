import { compact, entries, equal, isList, isObject, type Json, mapValues } from "../objects/json.js";
import { byKey, keyFieldsOf } from "../objects/list-items.js";
import {
  descend,
  listKeys,
  ownersOf,
  type Share,
  sharesOf,
  sharesOfSetItem,
} from "../objects/managed-fields.js";
import { contentOf, type KubeObject, type ManagedFieldsEntry } from "../objects/object.js";
import { type Path, pathText, type Segment, startsWith } from "../objects/path.js";
import type { Pattern } from "../objects/pattern.js";
import type { OwnedField } from "../plan/views.js";
import { secrecyOf } from "./changes.js";
import { LAST_APPLIED_PATH } from "./last-applied.js";

export type Choice = (path: Path, owners: readonly ManagedFieldsEntry[], value: Json) => boolean;

/** The chosen part of an object, as finely as managedFields divide its lists, and its maps unless `isLeaf`. */
export function chosenPart(
  object: Json,
  top: readonly Share[],
  choose: Choice,
  isLeaf?: (shares: readonly Share[]) => boolean,
): Json | undefined {
  const partOf = (value: Json, shares: readonly Share[], path: Path): Json | undefined => {
    const keys = isList(value) && value.length > 0 && listKeys(shares);
    const enter = (child: Json, segment: Segment) =>
      partOf(child, descend(shares, segment), [...path, segment]);
    if (isObject(value) && entries(value).length > 0 && !isLeaf?.(shares)) {
      const part = mapValues(value, enter);
      return entries(part).length > 0 ? part : undefined;
    }
    if (!keys || (keys !== "set" && !keyFieldsOf(keys, [value])))
      return choose(path, ownersOf(shares), value) ? value : undefined;
    const items =
      keys === "set"
        ? value.filter((item, index) =>
            choose([...path, index], ownersOf(sharesOfSetItem(shares, item)), item),
          )
        : [...byKey(value, keys).values()].flatMap(({ segment, value: item }): Json[] => {
            const part = enter(item, segment);
            return isObject(part) && isObject(segment) ? [{ ...segment, ...part }] : [];
          });
    return items.length > 0 ? items : undefined;
  };
  return partOf(object, top, []);
}

/** Each field of a live object, status included, once for each of its managers. */
export function ownedFields(live: KubeObject, masked: readonly Pattern[]): OwnedField[] {
  const { apiVersion: _version, kind: _kind, metadata, ...rest } = contentOf(live, { subresources: [] });
  const value = { metadata: { ...metadata, name: undefined, namespace: undefined }, ...rest };
  const secrecy = secrecyOf([live], masked);
  const fields = new Map<string, OwnedField>();
  chosenPart(value, sharesOf(live), (path, owners, leaf) => {
    if (equal(path, ["metadata"])) return false;
    const visible = startsWith(path, LAST_APPLIED_PATH) ? path : secrecy(path);
    const segments = visible ?? path;
    const field = {
      path: pathText(segments),
      segments,
      ...(visible ? { sensitive: true as const } : { value: leaf }),
    };
    for (const owner of owners.length > 0 ? owners : [undefined])
      fields.set(
        `${owner?.manager} ${field.path}`,
        compact({ ...field, manager: owner?.manager, time: owner?.time }),
      );
    return false;
  });
  return [...fields.values()];
}
