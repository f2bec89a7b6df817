// The hooks of an input, each with its kind and namespace.
import { type Problem, TrueupError } from "../errors.js";
import { ruleMatcher } from "../fields/field-rules.js";
import { textAt } from "../objects/json.js";
import { type LifecycleHook, lifecycleHookOf } from "../objects/lifecycle-hooks.js";
import { normalize } from "../objects/normalize.js";
import {
  describe,
  type KubeObject,
  keyOf,
  type Manifest,
  type Ref,
  type Resource,
  refOf,
  withMetadata,
} from "../objects/object.js";
import { matches, parseSelector } from "../objects/selector.js";
import type { Desired } from "../plan/change.js";
import { isChartCrd } from "../plan/chart-crds.js";
import type { Kinds } from "../plan/desired.js";
import { namespaceOf } from "../plan/namespace.js";
import type { PlanOptions } from "../plan/options.js";

/** In `key` and `ref`, a `generateName` stands in for the name. */
export interface StatedHook extends LifecycleHook, Omit<Desired, "resource"> {
  /** A string says why the cluster lacks the kind, which matters only if the hook is to run. */
  readonly resource: Resource | string;
  /** The selector picks it. */
  readonly picked: boolean;
  /** Its manifest comes from history, which does not hold its sensitive values. */
  readonly incomplete: boolean;
}

/** Helm creates what is in `crds/` without reading its annotations, so nothing there is a hook. */
export function isHook(manifest: Manifest): boolean {
  return lifecycleHookOf(manifest.object) !== undefined && !isChartCrd(manifest);
}

export function hookRef(object: KubeObject): Ref {
  const name = object.metadata.name || (textAt(object, "metadata", "generateName") ?? "");
  return { ...refOf(object), name };
}

/** The manifest with a name that a message can print. */
export function namedManifest({ manifest, ref }: StatedHook): KubeObject {
  return withMetadata(manifest, { name: ref.name });
}

export function resolveHooks(
  manifests: readonly Manifest[],
  kinds: Kinds,
  options: PlanOptions,
  home: string,
  incomplete: ReadonlySet<Manifest>,
): { hooks: StatedHook[]; problems: Problem[] } {
  const selector = parseSelector(options.selector ?? "");
  const [masked, ignored] = [ruleMatcher(options.mask), ruleMatcher(options.ignore)];
  const problems: Problem[] = [];
  const hooks = manifests.flatMap((each): StatedHook | [] => {
    const { object, source } = each;
    const hook = lifecycleHookOf(object);
    if (!hook) return [];
    const resource = kinds.exact(object);
    const served = typeof resource === "string" ? kinds.anyVersion(refOf(object)) : resource;
    const labels = Object.entries(object.metadata.labels ?? {}).filter(([, value]) => value !== null);
    const picked = matches(selector, Object.fromEntries(labels));
    try {
      const explicit = picked ? options.namespace : undefined;
      const namespace = served?.namespaced === false ? "" : namespaceOf(object, explicit, home);
      const manifest = normalize(object, served ?? { subresources: [] }, namespace);
      const ref = hookRef(manifest);
      return {
        ...{ ...hook, key: keyOf(ref), ref, resource, source, manifest, picked },
        ...{ masked: masked(ref, served), ignored: ignored(ref, served), incomplete: incomplete.has(each) },
      };
    } catch (error) {
      if (!(error instanceof TrueupError)) throw error;
      problems.push({ message: `${describe(hookRef(object))}: ${error.message}`, source });
      return [];
    }
  });
  return { hooks, problems };
}
