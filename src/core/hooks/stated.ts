// The hooks of an input, each with its kind and namespace.

import { type Problem, TrueupError } from "../errors.js";
import { ruleMatcher } from "../fields/field-rules.js";
import { listed } from "../guards/guard.js";
import { textAt } from "../objects/json.js";
import { hookOutsideSync, type LifecycleHook, lifecycleHookOf } from "../objects/lifecycle-hooks.js";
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
import type { Desired, Kinds } from "../plan/change.js";
import { isChartCrd } from "../plan/chart-crds.js";
import { namespaceOf } from "../plan/namespace.js";
import type { PlanOptions } from "../plan/options.js";

/** In `key` and `ref`, a `generateName` stands in for the name. */
export interface StatedHook extends LifecycleHook, Omit<Desired, "resource"> {
  /** A string says why the cluster lacks the kind, which matters only if the hook is to run. */
  readonly resource: Resource | string;
  /** The selector picks the hook. */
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

// Hooks that are left out: those that never run, such as tests, and uninstallers where a request runs no hooks.

export interface UnsyncedHook {
  /** The hook's identity and annotation alone, which a saved plan may hold whatever the kind. */
  readonly stub: Manifest;
  /** The annotation as it is written: `helm.sh/hook: pre-delete`. */
  readonly label: string;
}

export function unsyncedHook(manifest: Manifest): UnsyncedHook | undefined {
  const hook = hookOutsideSync(manifest.object);
  if (!hook || isChartCrd(manifest)) return undefined;
  // Version 1 of the history emptied this annotation along with the secret values.
  if (!hook.text && "withheld" in manifest) return undefined;
  const { apiVersion, kind, metadata } = manifest.object;
  const { name, generateName, namespace } = metadata;
  const annotations = { [hook.annotation]: hook.text };
  const object = { apiVersion, kind, metadata: { name, generateName, namespace, annotations } };
  return { stub: { object, source: manifest.source }, label: `${hook.annotation}: ${hook.text}` };
}

/** Why a member that is now such a hook is untracked, by key. It is still in the files, so it is not deleted. */
export function untrackReasons(
  hooks: readonly UnsyncedHook[],
  defaultNamespace: string,
): Map<string, string> {
  return new Map(
    hooks.flatMap(({ stub, label }) => {
      const ref = refOf(stub.object);
      // The hook's kind need not be served, so its scope may be unknown.
      return [ref.namespace || defaultNamespace, ""].map((namespace) => [
        keyOf({ ...ref, namespace }),
        `a hook that never runs (${label})`,
      ]);
    }),
  );
}

/** `Job cleanup`. A hook may have only the start of a name. */
export function hookName({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.name || textAt(metadata, "generateName")}`;
}

export function hookWarnings(hooks: readonly UnsyncedHook[]): Problem[] {
  const names = hooks.map(({ stub, label }) => `${hookName(stub.object)} (${label})`);
  return names.length > 0 ? [{ message: `hooks that never run are left out: ${listed(names)}` }] : [];
}
