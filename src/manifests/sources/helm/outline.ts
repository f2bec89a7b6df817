// What the choice between renders needs to know of Helm's output. Only the render that is chosen gets parsed in full.

import { load } from "js-yaml";
import { orNothing } from "../../../core/errors.js";
import { type Json, listAt, textAt } from "../../../core/objects/json.js";
import { groupKind, groupOf, type KubeObject } from "../../../core/objects/object.js";
import { definedBy } from "../../../core/rules/kinds.js";
import { splitStream } from "../../yaml/split.js";
import type { ServedApis, ServedKind } from "./cluster.js";

const TEMPLATE_NAME = /^# Source: (.+)$/m;
const IN_CRDS_FOLDER = /^[^/]+(?:\/charts\/[^/]+)*\/crds\//;
const DOTTED_NAME = /(?<=^ {1,8}name: ["']?)[\w-]+\.[\w.-]+/gm;

/** The documents that came from a `crds/` folder, or the others. One file can hold several. */
export function* documentsFrom(output: string, folder: "crds" | "templates"): Generator<string> {
  let file = "";
  for (const { text } of splitStream(output)) {
    file = TEMPLATE_NAME.exec(text.slice(0, 1024))?.[1] ?? file;
    if (IN_CRDS_FOLDER.test(file) === (folder === "crds")) yield text;
  }
}

/** A document that cannot be read has no objects here. The full parse reports it. */
export function objectsIn(document: string): KubeObject[] {
  const value = orNothing(() => load(document, { json: true }) as Json) ?? null;
  return [value, ...listAt(value, "items")].filter(
    (each) => textAt(each, "apiVersion") && textAt(each, "kind") && textAt(each, "metadata", "name"),
  ) as KubeObject[];
}

/** The kinds of those CRDs among the objects that the cluster does not have. */
export function newKinds(objects: readonly KubeObject[], { kinds }: ServedApis): ServedKind[] {
  const served = new Set(
    kinds.map(({ apiVersion, kind }) => groupKind({ group: groupOf(apiVersion), kind })),
  );
  return objects.flatMap(definedBy).filter((resource) => !served.has(groupKind(resource)));
}

/** The same for documents. CRDs can run to megabytes, so one whose name the cluster knows is not parsed. */
export function newKindsIn(documents: Iterable<string>, apis: ServedApis): ServedKind[] {
  const served = new Set(apis.kinds.map(({ apiVersion, plural }) => `${plural}.${groupOf(apiVersion)}`));
  const unknown = [...documents].filter(
    (text) => !text.match(DOTTED_NAME)?.every((name) => served.has(name)),
  );
  return newKinds(unknown.flatMap(objectsIn), apis);
}
