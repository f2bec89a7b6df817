import type { Problem } from "../core/errors.js";
import { dig, entries, isList, isObject, type Json, type JsonObject, textAt } from "../core/objects/json.js";
import { hookAnnotationsOf, NEEDS_NAME } from "../core/objects/lifecycle-hooks.js";
import type { KubeObject, Manifest } from "../core/objects/object.js";
import { leadsElsewhere } from "../core/objects/object.js";
import { strayDocument } from "./strays.js";
import type { KeyPath, Position } from "./yaml/locate.js";

export interface Sink {
  add(manifest: Manifest): void;
  problem(problem: Problem): void;
}

type Complain = (message: string, ...path: KeyPath) => void;

/** Finds the objects in one document: itself, or the items of a list. */
export function collectObjects(value: Json, file: string, position: Position, sink: Sink): void {
  const complain: Complain = (message, ...path) =>
    sink.problem({ message, source: { file, line: position.lineOf(path) } });
  const stray = strayDocument(value, file);
  if (stray) {
    complain(stray);
  } else if (!isObject(value)) {
    const hint = isList(value) ? "; separate objects with ---, or make them the items of a List" : "";
    complain(`expected a Kubernetes object, but found ${typeName(value)}${hint}`);
  } else if (isListKind(value)) {
    const { items } = value;
    if (isList(items)) {
      const positions = position.itemsOf("items");
      items.forEach((item, i) => {
        collectObjects(withItemType(item, value), file, positions[i] ?? position, sink);
      });
    } else if (items !== null) {
      complain(`a ${value.kind} needs a list under items`, "items");
    }
  } else if (!isLocalConfig(value) && isKubeObject(value, complain)) {
    sink.add({ object: value, source: { file, line: position.lineOf([]) } });
  }
}

/** A custom kind may end in List too. It has a name, and its `items`, if any, are not objects. */
function isListKind({ kind, items, metadata }: JsonObject): boolean {
  if (typeof kind !== "string" || !kind.endsWith("List")) return false;
  if (kind === "List") return true;
  if (!textAt(metadata, "name")) return items !== undefined;
  return isList(items) && items.length > 0 && items.every((item) => isObject(dig(item, "metadata")));
}

/** The server leaves the type off the items of a `RoleList`. */
function withItemType(item: Json, list: JsonObject): Json {
  const kind = textAt(list, "kind")?.slice(0, -"List".length);
  if (!kind || !isObject(item) || item.kind || item.apiVersion) return item;
  return { ...item, apiVersion: list.apiVersion, kind };
}

function isLocalConfig(value: JsonObject): boolean {
  const mark = dig(value, "metadata", "annotations", "config.kubernetes.io/local-config") ?? false;
  return mark !== false && mark !== "false";
}

function isKubeObject(value: JsonObject, complain: Complain): value is KubeObject {
  let valid = true;
  const refuse: Complain = (...complaint) => {
    valid = false;
    complain(...complaint);
  };
  const expectText = (found: Json | undefined, required: boolean, ...path: string[]): void => {
    if (found === undefined || found === null || found === "") {
      if (required) refuse(`${path.join(".")} is missing`, ...path);
    } else if (typeof found !== "string") {
      const hint = typeof found === "object" ? "" : "; put it in quotes";
      refuse(`${path.join(".")} must be a string, not ${typeName(found)}${hint}`, ...path);
    }
  };
  const expectMap = (found: Json | undefined, ...path: string[]): boolean => {
    const fits = found === undefined || found === null || isObject(found);
    if (!fits) refuse(`${path.join(".")} must be a map, not ${typeName(found)}`, ...path);
    return fits;
  };

  const { apiVersion, kind, metadata } = value;
  if (apiVersion === undefined && kind === undefined) {
    refuse("this is not a Kubernetes object: apiVersion and kind are missing");
    return false;
  }
  expectText(apiVersion, true, "apiVersion");
  expectText(kind, true, "kind");
  if (!expectMap(metadata, "metadata")) return false;
  const name = dig(metadata, "name");
  if (!name && dig(metadata, "generateName")) {
    if (hookAnnotationsOf(value).length === 0) refuse(NEEDS_NAME, "metadata", "generateName");
  } else {
    expectText(name, true, "metadata", "name");
  }
  expectText(dig(metadata, "namespace"), false, "metadata", "namespace");
  for (const field of ["name", "namespace"]) {
    if (leadsElsewhere(textAt(metadata, field) ?? "")) {
      refuse(`metadata.${field} cannot be . or .., or hold / or %`, "metadata", field);
    }
  }
  for (const field of ["labels", "annotations"]) {
    const map = dig(metadata, field);
    expectMap(map, "metadata", field);
    for (const [key, text] of entries(map)) expectText(text, false, "metadata", field, key);
  }
  return valid;
}

function typeName(value: Json): string {
  if (value === null) return "null";
  if (typeof value === "object") return isList(value) ? "a list" : "a map";
  return typeof value === "string" ? "text" : typeof value === "boolean" ? "a boolean" : "a number";
}
