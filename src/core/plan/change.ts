import type { JsonObject } from "../objects/json.js";
import type { Stack } from "../objects/marks.js";
import type { KubeObject, ManagedFieldsEntry, Ref, Resource, Source } from "../objects/object.js";
import type { Path } from "../objects/path.js";
import type { Pattern } from "../objects/pattern.js";
import { secretsOf } from "../objects/secrecy.js";
import { isRecordNamespace } from "../rules/kinds.js";
import { withRestartCount } from "../rules/rollouts.js";
import type { Field, FieldChange } from "./plan.js";

/** An object that the input asks for. */
export interface Desired {
  readonly key: string;
  readonly ref: Ref;
  readonly resource: Resource;
  readonly source: Source;
  /** Normalised and placed in its namespace. It has no marks, and may hold nulls. */
  readonly manifest: KubeObject;
  readonly masked: readonly Pattern[];
  readonly ignored: readonly Pattern[];
  /** The object is written beside the stack and gets no marks. */
  readonly nonMember?: true;
  /** The manifest that the stack wrote last. It is read only where another manager owns an atomic or a stated value. */
  readonly previous?: KubeObject;
  /** The cluster does not serve its kind, so `resource` is assumed. `namespace` is its own if the kind needs one. */
  readonly unserved?: { readonly why: string; readonly namespace: string };
}

/** A desired object beside what the cluster holds. */
export interface Observed extends Desired {
  /** What history is to hold, where `manifest` has been given a live value that cannot go back. */
  readonly asStated?: KubeObject;
  readonly live: KubeObject | undefined;
  /** Where the manifest or the live object holds sensitive values. */
  readonly sensitive: readonly Pattern[];
  /** The object exists and is not a member yet. */
  readonly adopting: boolean;
  /** Names what sets its replica count. */
  readonly autoscaler?: string;
  /** The object of this name that is being deleted, and has to go first. */
  readonly terminating?: KubeObject;
  /** The fields that the server has refused to take back to the manifest's values. */
  readonly oneWay?: readonly Path[];
  /** The count that is written into its pod template to replace its pods. `unplanned` puts it into the manifest. */
  readonly restarts?: number;
  /** Why the object cannot be read: the backend that serves or converts its kind is down. It may exist. */
  readonly unread?: { readonly status: number; readonly message: string };
}

export interface Write {
  readonly method: "apply" | "replace";
  /** Without preconditions. */
  readonly body: KubeObject;
  /** The fields that are ours afterwards. */
  readonly applied: KubeObject;
  /** The atomic maps and lists that stay other managers', because the body keeps what those added. */
  readonly leftToOthers?: readonly ManagedFieldsEntry[];
}

/** What a planned change, or the lack of one, rests on. */
export type Verification =
  /** A dry-run. */
  | { readonly by: "server" }
  /** The record, which shows that neither the manifest nor the object has changed. */
  | { readonly by: "record" }
  /** A prediction, since the server was not to be asked. */
  | { readonly by: "none" }
  /** A dry-run during the run, once the objects in `needs` are written. */
  | { readonly by: "later"; readonly reason: string };

export const BY_SERVER: Verification = { by: "server" };

interface Planned extends Observed {
  readonly verification: Verification;
  readonly fields: readonly FieldChange[];
  readonly kept: readonly Field[];
  /** The keys of objects in this plan whose change bears on this one. */
  readonly needs?: readonly string[];
}

/** What takes a change out of the usual order. */
interface Staged {
  readonly deferral?: Deferral;
  /** The object is deleted ahead of the changes that need it gone. */
  readonly first?: DeleteFirst;
}

export interface PlannedWrite extends Planned, Staged {
  readonly action: "create" | "update" | "recreate";
  readonly write: Write;
  /** What the server's dry-run returned, or what we expect of it. */
  readonly after: KubeObject;
  readonly reason?: string;
  /** The claims that grow before this StatefulSet's templates do. They are no members. */
  readonly claims?: readonly PlannedWrite[];
  /** The StatefulSet is made anew around the pods of this one, which keep running. */
  readonly aroundPods?: KubeObject;
}

export interface Unchanged extends Planned {
  readonly action: "unchanged";
}

export type PlannedObject = PlannedWrite | Unchanged;

export interface PlannedPrune extends Staged {
  readonly action: "delete" | "untrack";
  readonly key: string;
  readonly ref: Ref;
  readonly resource: Resource;
  readonly live: KubeObject;
  readonly reason: string;
  /** Something forbids deleting the object or handing it on, so it only leaves the stack. */
  readonly spared?: true;
  /** Why the server has not checked the change. */
  readonly unverified?: string;
  /** The fields that `mask` rules pick in the object. */
  readonly masked?: readonly Pattern[];
  /** It goes only after its dependents. */
  readonly foreground?: true;
  /** The merge patch that untracks. There is none where the marks are no longer ours. */
  readonly patch?: { readonly metadata: JsonObject };
}

/** A planned change holds Secret values and never leaves the process. `Change` is what people see of one. */
export type PlannedChange = PlannedWrite | PlannedPrune;

export function isPrune(change: PlannedChange | PlannedObject): change is PlannedPrune {
  return change.action === "delete" || change.action === "untrack";
}

export function isWrite(change: PlannedObject): change is PlannedWrite {
  return change.action !== "unchanged";
}

export function withLive(desired: Desired, live: KubeObject | undefined): Omit<Observed, "adopting"> {
  return { ...desired, live, sensitive: secretsOf([desired.manifest, live], desired.masked) };
}

/** The object without anything that a plan has said of it, so that it can be planned again. */
export function unplanned(object: Observed): Observed {
  const { key, ref, resource, source, masked, ignored, nonMember, previous } = object;
  const { live, adopting, autoscaler, terminating, restarts, asStated } = object;
  const manifest = restarts ? withRestartCount(object.manifest, restarts) : object.manifest;
  const desired = { key, ref, resource, source, manifest, masked, ignored, nonMember, previous };
  return { ...withLive(desired, live), adopting, autoscaler, terminating, restarts, asStated };
}

/** Whether the object is deleted together with what it owns, and created again. */
export function recreatesDependents(change: PlannedChange | PlannedObject | undefined): boolean {
  return change?.action === "recreate" && !change.aroundPods;
}

/** The live object that the change deletes with its dependents, if it deletes one. */
export function deletedBy(change: PlannedChange): KubeObject | undefined {
  return change.action === "delete" || recreatesDependents(change) ? change.live : undefined;
}

export function recordNamespaceIn<T extends Observed>(
  stack: Stack,
  observations: readonly T[],
): T | undefined {
  return observations.find(({ ref }) => isRecordNamespace(stack, ref));
}

/** Why a change that the server refuses today will be accepted later in the run, and what has to come first. */
export interface Deferral {
  /** What the plan says about the change. */
  readonly reason: string;
  /** The keys of the writes that are moved ahead of it. */
  readonly after?: readonly string[];
  /** The objects that are deleted ahead of it. */
  readonly deletes?: readonly DeleteFirst[];
  /** The change can be checked as soon as this backend answers. Any other is checked when its turn comes. */
  readonly backend?: DownBackend;
  /** A backend that is down stands in the way too, and is seen to first. */
  readonly also?: Deferral;
  /** `own` keeps it from being checked early, and `last` also puts it after the other writes. */
  readonly turn?: "own" | "last";
  /** What to add to the server's words if it still refuses. */
  readonly advice?: string;
}

/** A delete that comes before a write. */
export interface DeleteFirst {
  readonly key: string;
  readonly reason: string;
  /** The object is of use until it goes. So its delete needs consent, and is undone if the write fails. */
  readonly interrupts: boolean;
  /** The object is a webhook that stays in the files, and comes back once these workloads are ready. */
  readonly returnsAfter?: readonly string[];
}

/** What the API server calls, and gets no answer from. */
export interface DownBackend {
  /** The keys of the stack's workloads behind it. */
  readonly workloads: readonly string[];
  /** Names the object that is in the way, and the command that frees it. */
  readonly advice: string;
}

/** The part of a deferral that gets past a backend. */
export function backendPart(deferral: Deferral | undefined): Deferral | undefined {
  return deferral?.backend ? deferral : deferral?.also;
}

export function deferredBy({ reason }: Deferral): Verification {
  return { by: "later", reason };
}

export interface Kinds {
  /** The kind at the manifest's version, or why the cluster has none. */
  exact(object: KubeObject): Resource | string;
  /** What is assumed of a kind that the cluster lacks, if something in the input could bring it. */
  assumed?(object: KubeObject): Resource | undefined;
  anyVersion(of: Pick<Ref, "group" | "kind">): Resource | undefined;
}
