// Hooks that are left out: those that never run, such as tests, and uninstallers where a request runs no hooks.
import type { Problem } from "../errors.js";
import { listed } from "../guards/guard.js";
import { textAt } from "../objects/json.js";
import { hookOutsideSync } from "../objects/lifecycle-hooks.js";
import { type KubeObject, keyOf, type Manifest, refOf } from "../objects/object.js";
import { isChartCrd } from "./chart-crds.js";

export interface UnsyncedHook {
  /** The hook's identity and annotation alone, which a saved plan may hold whatever the kind. */
  readonly stub: Manifest;
  /** The annotation as it is written: `helm.sh/hook: pre-delete`. */
  readonly label: string;
}

/** Helm creates what is in `crds/` without reading its annotations, so nothing there is a hook. */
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
