import { inputError, type Problem, TrueupError } from "../errors.js";
import { ruleMatcher } from "../fields/field-rules.js";
import {
  hookWarnings,
  isHook,
  resolveHooks,
  type StatedHook,
  type UnsyncedHook,
  unsyncedHook,
  untrackReasons,
} from "../hooks/stated.js";
import { NEEDS_NAME } from "../objects/lifecycle-hooks.js";
import { recordName, type Stack } from "../objects/marks.js";
import { normalize } from "../objects/normalize.js";
import {
  describe,
  groupOf,
  type KubeObject,
  keyOf,
  leadsElsewhere,
  type Manifest,
  place,
  type Resource,
  refOf,
} from "../objects/object.js";
import { matches, parseSelector } from "../objects/selector.js";
import type { Desired, Kinds } from "./change.js";
import { withoutRepeatedCrds } from "./chart-crds.js";
import { isCreatedNamespace, namespaceOf } from "./namespace.js";
import type { PlanOptions } from "./options.js";

export interface Input {
  readonly desired: readonly Desired[];
  /** In the input, but not picked by the selector or left alone. They are neither written nor pruned. */
  readonly unselected: readonly Desired[];
  /** Each object as its file has it, by key. */
  readonly asWritten: ReadonlyMap<string, KubeObject>;
  /** The hooks that run at some event. They are no members. */
  readonly lifecycleHooks: readonly StatedHook[];
  /** The hooks that are left out. */
  readonly hooks: readonly UnsyncedHook[];
  /** Why a member that is now such a hook is untracked, by key. */
  readonly untracked: ReadonlyMap<string, string>;
  readonly problems: readonly Problem[];
  readonly warnings: readonly Problem[];
}

/** Gives each manifest its kind, namespace and identity, and finds what is wrong with the set as a whole. */
export function resolveInput(
  manifests: readonly Manifest[],
  kinds: Kinds,
  options: PlanOptions,
  home: {
    readonly stack: Stack | undefined;
    readonly namespace: string;
    readonly subresource?: string;
    /** False for `apply`: kubectl knows no hooks, and writes them like any other object. */
    readonly syncs: boolean;
    /** Without it, the hooks of a sync are ordinary objects. */
    readonly runsHooks?: boolean;
  },
  leftAlone: ReadonlySet<Manifest> = new Set(),
): Input {
  const selector = parseSelector(options.selector ?? "");
  const [masked, ignored] = [ruleMatcher(options.mask), ruleMatcher(options.ignore)];
  const input: { desired: Desired[]; unselected: Desired[]; problems: Problem[] } = {
    desired: [],
    unselected: [],
    problems: [],
  };
  const seen = new Map<string, Desired>();
  const asWritten = new Map<string, KubeObject>();

  const resolve = ({ object, source }: Manifest, picked: boolean): Desired | undefined => {
    const { apiVersion, kind } = object;
    const found = picked ? kinds.exact(object) : kinds.anyVersion({ group: groupOf(apiVersion), kind });
    const served = typeof found === "string" ? kinds.assumed?.(object) : found;
    if (typeof found === "string" && !served) throw inputError(found);
    if (!served) return undefined;
    const resource = picked && home.subresource ? through(served, home.subresource) : served;
    const namespace = resource.namespaced
      ? namespaceOf(object, picked ? options.namespace : undefined, home.namespace)
      : "";
    const manifest = normalize(object, resource, namespace);
    const ref = refOf(manifest);
    const desired = {
      key: keyOf(ref),
      ref,
      resource,
      source,
      manifest,
      masked: masked(ref, resource),
      ignored: ignored(ref, resource),
      ...(typeof found === "string" && { unserved: { why: found, namespace: home.namespace } }),
    };
    checkIdentity(desired, seen.get(desired.key), home.stack);
    seen.set(desired.key, desired);
    asWritten.set(desired.key, object);
    return desired;
  };

  const hooks: UnsyncedHook[] = [];
  const distinct = withoutRepeatedCrds(manifests);
  const running = new Set(home.runsHooks ? distinct.manifests.filter(isHook) : []);
  const stated = resolveHooks([...running], kinds, options, home.namespace, leftAlone);
  input.problems.push(...stated.problems);
  for (const each of distinct.manifests) {
    if (running.has(each)) continue;
    const hook = home.syncs && unsyncedHook(each);
    if (hook) {
      hooks.push(hook);
      continue;
    }
    const labels = Object.entries(each.object.metadata.labels ?? {}).filter(([, value]) => value !== null);
    const picked =
      !leftAlone.has(each) && (isCreatedNamespace(each) || matches(selector, Object.fromEntries(labels)));
    try {
      const desired = resolve(each, picked);
      if (desired) input[picked ? "desired" : "unselected"].push(desired);
    } catch (error) {
      if (!(error instanceof TrueupError)) throw error;
      const ref = refOf(each.object);
      input.problems.push({
        message: `${ref.name ? describe(ref) : ref.kind}: ${error.message}`,
        source: each.source,
      });
    }
  }
  const warnings = [...distinct.warnings, ...hookWarnings(hooks)];
  return {
    ...input,
    asWritten,
    lifecycleHooks: stated.hooks,
    hooks,
    untracked: untrackReasons(hooks, home.namespace),
    warnings,
  };
}

/** The kind as a write to one of its subresources sees it: what that holds is content like any other. */
function through(resource: Resource, subresource: string): Resource {
  const subresources = resource.subresources.filter((name) => name !== subresource);
  if (subresources.length < resource.subresources.length) return { ...resource, subresource, subresources };
  throw inputError(`its kind has no subresource "${subresource}"`);
}

function checkIdentity({ key, ref }: Desired, earlier: Desired | undefined, stack: Stack | undefined): void {
  if (!ref.name) throw inputError(NEEDS_NAME);
  if (earlier) throw inputError(`it is already defined at ${place(earlier.source)}`);
  if ([ref.name, ref.namespace].some(leadsElsewhere)) {
    throw inputError('a name or namespace may not be "." or "..", nor contain "/" or "%"');
  }
  if (
    stack &&
    key === keyOf({ group: "", kind: "Secret", namespace: stack.namespace, name: recordName(stack.name) })
  ) {
    throw inputError("this is the name of the stack's own record. Remove it from the files, or rename it.");
  }
}
