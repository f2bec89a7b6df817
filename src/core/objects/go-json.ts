import { entries, isList, isObject, type Json, stringifyJson, unicodeEscape } from "./json.js";

/** The entries of a map in Go's order. A JavaScript object would put keys that look like numbers first. */
export function sortedEntries(value: Json | undefined): [string, Json][] {
  return entries(value).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
}

/** JSON as Go writes it, and so as kubectl does: keys sorted, and what HTML would read escaped. */
export function goJson(value: Json, step = "", indent = ""): string {
  const inner = indent + step;
  const block = (open: string, items: readonly string[], close: string): string =>
    step && items.length > 0
      ? `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}`
      : open + items.join(",") + close;
  const text = (item: Json): string => goJson(item, step, inner);
  if (isList(value)) return block("[", value.map(text), "]");
  if (isObject(value)) {
    const member = ([key, item]: [string, Json]): string => `${goJson(key)}:${step && " "}${text(item)}`;
    return block("{", sortedEntries(value).map(member), "}");
  }
  return stringifyJson(value).replace(/[<>&\u2028\u2029]/g, unicodeEscape);
}
