// Helm's and Argo CD's hook annotations. Each is a list of events with commas between them.
import { type Json, textAt } from "./json.js";
import { WAVE } from "./marks.js";
import { type KubeObject, withMetadata } from "./object.js";

export const HELM_HOOK = "helm.sh/hook";
export const ARGO_HOOK = "argocd.argoproj.io/hook";

/** Only a hook may go without a name. */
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
interface HookAnnotation {
  readonly annotation: typeof HELM_HOOK | typeof ARGO_HOOK;
  /** The annotation's value as it is written. */
  readonly text: string;
  /** The events that the annotation's tool knows. Neither tool ever creates a hook that has none. */
  readonly events: readonly HookEvent[];
}

/** The object's hook annotations. An ordinary object has none. */
export function hookAnnotationsOf(object: Json): HookAnnotation[] {
  return ([HELM_HOOK, ARGO_HOOK] as const).flatMap((annotation) => {
    const text = textAt(object, "metadata", "annotations", annotation);
    if (text === undefined) return [];
    const names = text.split(",").map((name) => name.trim().toLowerCase());
    // Many published CRDs still carry this mark of Helm 2, and Argo CD treats them as ordinary objects.
    if (annotation === HELM_HOOK && names.join() === "crd-install") return [];
    const events = names.flatMap((name) => EVENTS[annotation].get(name) ?? []);
    // Helm skips a hook that has any unknown event. Argo CD skips only that event.
    return {
      annotation,
      text,
      events: annotation === HELM_HOOK && events.length < names.length ? [] : events,
    };
  });
}

function runsOnSync({ events }: HookAnnotation): boolean {
  return SYNC_EVENTS.some((event) => events.includes(event));
}

/**
 * The annotation that keeps a sync from writing the object. Where the two tools disagree the object stays out,
 * since it may be an uninstaller. An annotation without a known event gives way to one that has some.
 */
export function hookOutsideSync(object: Json): HookAnnotation | undefined {
  const hooks = hookAnnotationsOf(object);
  const known = hooks.filter(({ events }) => events.length > 0);
  return (known.length > 0 ? known : hooks).find((hook) => !runsOnSync(hook));
}

const DELETE_POLICIES = ["before-hook-creation", "hook-succeeded", "hook-failed"] as const;
const ARGO_EVENTS = ["PreSync", "Sync", "PostSync", "SyncFail", "PreDelete", "PostDelete"];

/** What an object's annotations say about running it. */
export interface LifecycleHook {
  /** Whose rules it runs by. */
  readonly annotation: HookAnnotation["annotation"];
  readonly events: readonly HookEvent[];
  /** Helm's weight, or Argo CD's wave. */
  readonly weight: number;
  readonly deletePolicies: readonly (typeof DELETE_POLICIES)[number][];
}

/**
 * Nothing for an ordinary object, nor for a hook that never runs, such as a test. Helm's annotation goes first, since
 * it tells an install from an upgrade. Where the two disagree about a sync, the object has no part in one.
 */
export function lifecycleHookOf(object: Json): LifecycleHook | undefined {
  const found = hookAnnotationsOf(object).find(({ events }) => events.length > 0);
  if (!found) return undefined;
  const never: readonly HookEvent[] = ["test", "skip", ...(hookOutsideSync(object) ? SYNC_EVENTS : [])];
  const events = found.events.filter((event) => !never.includes(event));
  if (events.length === 0) return undefined;
  const { annotation } = found;
  // Argo CD also reads Helm's weight and policy.
  const stated = (argo: string, helm: string): string[] =>
    (annotation === ARGO_HOOK ? [argo, helm] : [helm]).map(
      (key) => textAt(object, "metadata", "annotations", key) ?? "",
    );
  const weight = Number(stated(WAVE, `${HELM_HOOK}-weight`).find((text) => /^[-+]?\d+$/.test(text)) ?? 0);
  const letters = (text: string): string => text.replace(/[-\s]/g, "").toLowerCase();
  const names = letters(stated(`${ARGO_HOOK}-delete-policy`, `${HELM_HOOK}-delete-policy`).join()).split(",");
  const known = DELETE_POLICIES.filter((policy) => names.includes(letters(policy)));
  // For Helm, any stated policy ends the default. Charts write `never` to keep a hook's object.
  const isStated = annotation === HELM_HOOK ? names.some(Boolean) : known.length > 0;
  return { annotation, events, weight, deletePolicies: isStated ? known : ["before-hook-creation"] };
}

/** The copy with those annotations that say when and how the original runs. They are no secret, and must hold. */
export function withHookAnnotations(copy: KubeObject, original: KubeObject): KubeObject {
  if (!lifecycleHookOf(original)) return copy;
  const kept = Object.entries(original.metadata.annotations ?? {}).filter(
    ([key]) => key.startsWith(HELM_HOOK) || key.startsWith(ARGO_HOOK),
  );
  return withMetadata(copy, { annotations: { ...copy.metadata.annotations, ...Object.fromEntries(kept) } });
}

/** The event as its tool spells it. */
export function eventName(annotation: HookAnnotation["annotation"], event: HookEvent): string {
  const isSpelling = (name: string): boolean => EVENTS[ARGO_HOOK].get(name.toLowerCase()) === event;
  return (annotation === ARGO_HOOK && ARGO_EVENTS.find(isSpelling)) || event;
}
