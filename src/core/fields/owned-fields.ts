import { contentOf } from "../objects/content.js";
import { compact, entries, isList, isObject, type Json } from "../objects/json.js";
import { byKey, keyFieldsOf } from "../objects/lists.js";
import {
  descend,
  listKeys,
  ownersOf,
  type Share,
  sharesOf,
  sharesOfSetItem,
} from "../objects/managed-fields.js";
import type { KubeObject } from "../objects/object.js";
import { type Path, pathText, startsWith } from "../objects/path.js";
import type { Pattern } from "../objects/pattern.js";
import type { OwnedField } from "../plan/views.js";
import { secrecyOf } from "./changes.js";
import { LAST_APPLIED_PATH } from "./decide.js";

interface Leaf {
  readonly path: Path;
  readonly value: Json;
  readonly shares: readonly Share[];
}

function leavesOf({ path, value, shares }: Leaf): Leaf[] {
  const keys = listKeys(shares);
  if (isObject(value) && entries(value).length > 0) {
    return entries(value).flatMap(([key, item]) =>
      leavesOf({ path: [...path, key], value: item, shares: descend(shares, key) }),
    );
  }
  if (!isList(value) || !keys || value.length === 0) return [{ path, value, shares }];
  if (keys === "set")
    return value.map((item, index) => ({
      path: [...path, index],
      value: item,
      shares: sharesOfSetItem(shares, item),
    }));
  if (!keyFieldsOf(keys, [value])) return [{ path, value, shares }];
  return [...byKey(value, keys).values()].flatMap(({ segment, value: item }) =>
    leavesOf({ path: [...path, segment], value: item, shares: descend(shares, segment) }),
  );
}

/** Each field of a live object, status included, once for each of its managers. */
export function ownedFields(live: KubeObject, masked: readonly Pattern[]): OwnedField[] {
  const { apiVersion: _version, kind: _kind, metadata, ...rest } = contentOf(live, { subresources: [] });
  const value = { metadata: { ...metadata, name: undefined, namespace: undefined }, ...rest };
  const secrecy = secrecyOf([live], masked);
  const fields = leavesOf({ path: [], value, shares: sharesOf(live) })
    .filter(({ path }) => path.length > 1 || path[0] !== "metadata")
    .flatMap((leaf) => {
      const visible = startsWith(leaf.path, LAST_APPLIED_PATH) ? leaf.path : secrecy(leaf.path);
      const segments = visible ?? leaf.path;
      const field = {
        path: pathText(segments),
        segments,
        ...(visible ? { sensitive: true as const } : { value: leaf.value }),
      };
      const owners = ownersOf(leaf.shares);
      return owners.length === 0
        ? field
        : owners.map(({ manager, time }) => compact({ ...field, manager, time }));
    });
  return [...new Map(fields.map((field: OwnedField) => [`${field.manager} ${field.path}`, field])).values()];
}
