// What a chart has in `crds/`. Releases share it, so Helm creates it only where it is missing and never deletes it.

import type { Problem } from "../errors.js";
import { equal, textAt } from "../objects/json.js";
import { CHART_CRD, type Stack, stackText } from "../objects/marks.js";
import { describe, type KubeObject, kindOf, type Manifest, place, refOf } from "../objects/object.js";
import { CRD } from "../rules/kinds.js";

/** A file in the `crds/` of a chart or of a subchart, as Helm names it in its output. */
export function isCrdsFile(name: string): boolean {
  return /^[^/]+(\/charts\/[^/]+)*\/crds\//.test(name);
}

export function hasCrdMark(object: KubeObject): boolean {
  return textAt(object, "metadata", "annotations", CHART_CRD) === "true";
}

/** History and saved plans may hold such a manifest without the mark, and then its file's name tells. */
export function isChartCrd({ object, source: { file } }: Manifest): boolean {
  return (
    hasCrdMark(object) || (isCrdsFile(file) && /(?<!\/kustomization)\.(ya?ml|json) \(rendered\)$/i.test(file))
  );
}

/** Charts may bring the same CRD. The first copy counts, as with Helm, unless an ordinary manifest defines it. */
export function withoutRepeatedCrds(manifests: readonly Manifest[]): {
  manifests: readonly Manifest[];
  warnings: Problem[];
} {
  const crds = manifests.filter(({ object }) => kindOf(object) === CRD);
  const used = new Map<string, Manifest>();
  for (const each of crds) if (!isChartCrd(each)) used.set(each.object.metadata.name, each);
  const repeated = new Set<Manifest>();
  const warnings: Problem[] = [];
  for (const each of crds.filter(isChartCrd)) {
    const { object, source } = each;
    const first = used.get(object.metadata.name);
    if (!first) used.set(object.metadata.name, each);
    else repeated.add(each);
    if (first && isChartCrd(first) && !equal(first.object.spec, object.spec)) {
      const name = describe({ ...refOf(object), namespace: "" });
      warnings.push({
        message: `${name} differs from its copy at ${place(first.source)}, which is used`,
        source,
      });
    }
  }
  return { manifests: manifests.filter((each) => !repeated.has(each)), warnings };
}

/** What lets the stack know its own CRD again after a `delete`. Any change to the spec raises the generation. */
export function leftStackMark(live: KubeObject, stack: Stack): string {
  return `${stackText(stack)}@${live.metadata.generation ?? 0}`;
}

export const FROM_CRDS = "it came from a chart's crds/";
export const NOT_CREATED = "it is in a chart's crds/, and the stack did not create it";
