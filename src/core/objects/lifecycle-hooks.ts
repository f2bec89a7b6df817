// Helm's and Argo CD's hook annotations. Each is a list of events with commas between them.
import { type Json, textAt } from "./json.js";

export const HELM_HOOK = "helm.sh/hook";
export const ARGO_HOOK = "argocd.argoproj.io/hook";

/** Only a hook that is never written may go without a name. */
export const NEEDS_NAME =
  "generateName makes a new object on every run, so it cannot be kept in sync; set metadata.name, or use `kubectl create`";

/** The events that a sync goes through when it succeeds. */
const SYNC_EVENTS = [
  "pre-install",
  "post-install",
  "pre-upgrade",
  "post-upgrade",
  "pre-sync",
  "sync",
  "post-sync",
] as const;

export type HookEvent =
  | (typeof SYNC_EVENTS)[number]
  | "pre-delete"
  | "post-delete"
  | "pre-rollback"
  | "post-rollback"
  | "sync-fail"
  | "test"
  | "skip";

/** Each annotation's names for the events, in lower case. */
const EVENTS = {
  [HELM_HOOK]: new Map<string, HookEvent>([
    ["pre-install", "pre-install"],
    ["post-install", "post-install"],
    ["pre-upgrade", "pre-upgrade"],
    ["post-upgrade", "post-upgrade"],
    ["pre-delete", "pre-delete"],
    ["post-delete", "post-delete"],
    ["pre-rollback", "pre-rollback"],
    ["post-rollback", "post-rollback"],
    ["test", "test"],
    ["test-success", "test"],
    ["test-failure", "test"],
  ]),
  [ARGO_HOOK]: new Map<string, HookEvent>([
    ["presync", "pre-sync"],
    ["sync", "sync"],
    ["postsync", "post-sync"],
    ["syncfail", "sync-fail"],
    ["predelete", "pre-delete"],
    ["postdelete", "post-delete"],
    ["skip", "skip"],
  ]),
};

/** One hook annotation of an object. */
export interface LifecycleHook {
  readonly annotation: typeof HELM_HOOK | typeof ARGO_HOOK;
  /** The annotation's value as it is written. */
  readonly text: string;
  /** The events that the annotation's tool knows. Neither tool ever creates a hook that has none. */
  readonly events: readonly HookEvent[];
}

/** The object's hook annotations. An ordinary object has none. */
export function lifecycleHooksOf(object: Json): LifecycleHook[] {
  return ([HELM_HOOK, ARGO_HOOK] as const).flatMap((annotation) => {
    const text = textAt(object, "metadata", "annotations", annotation);
    if (text === undefined) return [];
    const names = text.split(",").map((name) => name.trim().toLowerCase());
    // Many published CRDs still carry this mark of Helm 2, and Argo CD treats them as ordinary objects.
    if (annotation === HELM_HOOK && names.join() === "crd-install") return [];
    return { annotation, text, events: names.flatMap((name) => EVENTS[annotation].get(name) ?? []) };
  });
}

export function runsOnSync({ events }: LifecycleHook): boolean {
  return SYNC_EVENTS.some((event) => events.includes(event));
}

/**
 * The annotation that keeps a sync from writing the object. Where the two tools disagree the object stays out,
 * since it may be an uninstaller. An annotation without a known event gives way to one that has some.
 */
export function hookOutsideSync(object: Json): LifecycleHook | undefined {
  const hooks = lifecycleHooksOf(object);
  const known = hooks.filter(({ events }) => events.length > 0);
  return (known.length > 0 ? known : hooks).find((hook) => !runsOnSync(hook));
}
