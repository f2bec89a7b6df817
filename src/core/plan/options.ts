import type { EffectType, Mode } from "./plan.js";

/** Picks fields by path, such as `spec.template.spec.containers[*].image`, in the objects that match. */
export interface FieldRule {
  readonly path: string;
  /** `Deployment`, `deploy` or `Deployment.apps`. Here and in the other keys, `*` matches any text. */
  readonly kind?: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** How fields are judged. A stack remembers `ignore`, `mask` and `managers` for runs that leave them out. */
export interface FieldOptions {
  /** `set` also removes the fields of managers that it does not know. */
  readonly exact?: boolean;
  /** Fields that are written when an object is created and left alone from then on. */
  readonly ignore?: readonly FieldRule[];
  /** Fields that are treated like a Secret's values. */
  readonly mask?: readonly FieldRule[];
  /** More field manager names. `*` matches any text. */
  readonly managers?: { readonly people?: readonly string[]; readonly controllers?: readonly string[] };
}

/** When objects of one kind are ready or have failed, as `kubectl wait --for` takes it. It needs one of the two. */
export interface CustomReadiness {
  /** As in a `FieldRule`. */
  readonly kind: string;
  /** Such as `jsonpath={.status.phase}=Running`. */
  readonly ready?: string;
  /** Such as `condition=Broken`. */
  readonly failed?: string;
}

/** Everything but the manifests that decides what a plan holds. */
export interface PlanOptions extends FieldOptions {
  /** `[NAMESPACE/]NAME`. Without it nothing is recorded or pruned. */
  readonly stack?: string;
  /** The record's last mode unless given, then `set`. */
  readonly mode?: Mode;
  /** Where manifests without a namespace go. One that names another namespace is an error. */
  readonly namespace?: string;
  /** Creates the default namespace if it is missing, as a member. One that exists is left alone. */
  readonly createNamespace?: boolean;
  /** A label selector that narrows the input and the prune. */
  readonly selector?: string;
  /** `false` leaves members that the input lacks in the cluster and in the record. */
  readonly prune?: boolean;
  /** Each is `GUARD` or `GUARD=KIND[.GROUP]/[NAMESPACE/]NAME`. */
  readonly allow?: readonly string[];
  readonly maxDeletes?: number;
  /** A plan with an effect of one of these types stops, as a blocked one does. */
  readonly failOn?: readonly EffectType[];
  /** Restarts the workloads that would be left with `stale-config`. */
  readonly restartStale?: boolean;
  readonly forceConflicts?: boolean;
  /** Dry-runs every object, also those that the record shows to be unchanged. */
  readonly refresh?: boolean;
  /** `false` starts no hook. */
  readonly hooks?: boolean;
  /** Objects of charts that get new generated values. Each is `KIND[.GROUP]/[NAMESPACE/]NAME`. */
  readonly regenerate?: readonly string[];
  /** Waits for readiness, and puts back what the run changed if a write, a hook or the wait fails. */
  readonly rollbackOnFailure?: boolean;
  /** Runs the input that the last undo took back, which is refused otherwise. */
  readonly retry?: boolean;
  /** `client` needs only read rights, and marks every change as unverified. */
  readonly dryRun?: "server" | "client";
  /** For waits and for `status`. A stack remembers them for runs that leave them out. */
  readonly readiness?: readonly CustomReadiness[];
  /** The UID of the `kube-system` namespace. Any other cluster is refused. */
  readonly cluster?: string;
}

/** The rules of both lists, each once. */
export function allRules(
  first: readonly FieldRule[] = [],
  second: readonly FieldRule[] = [],
): FieldRule[] | undefined {
  const rules = new Map([...first, ...second].map((rule) => [JSON.stringify(rule), rule]));
  return rules.size > 0 ? [...rules.values()] : undefined;
}
