// What the choice between renders needs to know of Helm's output. Only the render that is chosen gets parsed in full.

import { load } from "js-yaml";
import { orNothing, TrueupError } from "../../../core/errors.js";
import { type Json, listAt, textAt } from "../../../core/objects/json.js";
import { groupKind, groupOf, type KubeObject, keyOf, refOf } from "../../../core/objects/object.js";
import { isCrdsFile } from "../../../core/plan/chart-crds.js";
import { definedBy, isContainer } from "../../../core/rules/kinds.js";
import type { Member, ServedApis, ServedKind } from "./cluster.js";
import { documentsOf } from "./source-comments.js";

const DOTTED_NAME = /(?<=^ {1,8}name: ["']?)[\w-]+\.[\w.-]+/gm;

/** The documents that came from a `crds/` folder, or the others. One file can hold several. */
export function* documentsFrom(output: string, folder: "crds" | "templates"): Generator<string> {
  for (const { file, text } of documentsOf(output)) if (isCrdsFile(file) === (folder === "crds")) yield text;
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

/** Like `newKinds`, for documents. CRDs can run to megabytes, so one whose name the cluster knows is not parsed. */
export function newKindsIn(documents: Iterable<string>, apis: ServedApis): ServedKind[] {
  const served = new Set(apis.kinds.map(({ apiVersion, plural }) => `${plural}.${groupOf(apiVersion)}`));
  const unknown = [...documents].filter(
    (text) => !text.match(DOTTED_NAME)?.every((name) => served.has(name)),
  );
  return newKinds(unknown.flatMap(objectsIn), apis);
}

/** Namespaces and CRDs are left out, because a stack often has those before it has the chart. */
function* membersIn(output: string, members: readonly Member[], home: string): Generator<Member> {
  const byKey = new Map(members.map((member) => [keyOf(member), member]));
  for (const document of documentsFrom(output, "templates")) {
    for (const ref of objectsIn(document)
      .filter((object) => !isContainer(object))
      .map(refOf)) {
      const member = [ref.namespace || home, ""]
        .map((namespace) => byKey.get(keyOf({ ...ref, namespace })))
        .find(Boolean);
      if (member) yield member;
    }
  }
}

/**
 * Renders an upgrade if the stack has any of the chart's objects, and otherwise an install. No release is stored that
 * could tell.
 */
export async function installOrUpgrade<T extends { readonly output: string }>(
  render: (upgrade: boolean) => Promise<T>,
  members: readonly Member[],
  namespace: string,
): Promise<T> {
  const written = members.filter((member) => member.written);
  if (written.length === 0) return render(false);
  const has = ({ output }: T, among: readonly Member[]): boolean =>
    !membersIn(output, among, namespace).next().done;

  const upgrade = await render(true).catch((error: unknown) => {
    if (error instanceof TrueupError && error.code === "input") return error;
    throw error;
  });
  if (!(upgrade instanceof TrueupError) && has(upgrade, written)) return upgrade;
  const install = await render(false);
  if (!has(install, written)) return install;
  if (!(upgrade instanceof TrueupError)) return upgrade;
  // Charts refuse to upgrade without their Secret, so an install that failed before it has to be finished first.
  const unwritten = members.filter((member) => !member.written && member.kind === "Secret");
  if (has(install, unwritten)) return install;
  throw upgrade;
}
