import type { JsonObject } from "../objects/json.js";
import type { Stack } from "../objects/marks.js";
import {
  type KubeObject,
  type ManagedFieldsEntry,
  type Ref,
  type Resource,
  refOf,
  type Source,
} from "../objects/object.js";
import type { Pattern } from "../objects/pattern.js";
import { isRecordNamespace } from "../rules/namespaces.js";
import type { FieldOptions } from "./options.js";
import type { Field, FieldChange, Mode } from "./plan.js";

/** How a run treats fields. */
export interface Policy extends FieldOptions {
  readonly mode: Mode;
  readonly manager: string;
  readonly stack: Stack | undefined;
  /** Stands in for this kind of `kubectl apply`: only kubectl's own fields become ours. */
  readonly kubectl?: "client-side" | "server-side";
}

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
  /** It is written beside the stack and gets no marks. */
  readonly nonMember?: true;
  /** The manifest that the stack wrote last. It is read only where another manager owns an atomic map or list. */
  readonly previous?: KubeObject;
}

/** A wanted object beside what the cluster holds. */
export interface Observed extends Desired {
  readonly live: KubeObject | undefined;
  /** It exists and is not a member yet. */
  readonly adopting: boolean;
  /** Names what sets its replica count. */
  readonly autoscaler?: string;
  /** The object of this name that is being deleted, and has to go first. */
  readonly terminating?: KubeObject;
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

interface Judged extends Observed {
  readonly fields: readonly FieldChange[];
  readonly kept: readonly Field[];
  /** The keys of objects in this plan whose change bears on this one. */
  readonly needs?: readonly string[];
}

export interface PlannedWrite extends Judged {
  readonly action: "create" | "update" | "recreate";
  readonly write: Write;
  /** What the server's dry-run returned, or what we expect of it. */
  readonly after: KubeObject;
  readonly reason?: string;
  readonly unverified?: string;
}

export interface Unchanged extends Judged {
  readonly action: "unchanged";
  /** The record showed it to be unchanged, without a dry-run. */
  readonly skipped?: true;
}

export type PlannedObject = PlannedWrite | Unchanged;

export interface PlannedPrune {
  readonly action: "delete" | "untrack";
  readonly key: string;
  readonly resource: Resource;
  readonly live: KubeObject;
  readonly reason: string;
  /** What `mask` rules pick in it. */
  readonly masked?: readonly Pattern[];
  /** The merge patch that untracks. There is none where the marks are no longer ours. */
  readonly patch?: { readonly metadata: JsonObject };
}

/** Steps hold Secret values and never leave the process. `Change` is what people see of one. */
export type PlannedChange = PlannedWrite | PlannedPrune;

export function isPrune(step: PlannedChange | PlannedObject): step is PlannedPrune {
  return step.action === "delete" || step.action === "untrack";
}

export function isWrite(step: PlannedObject): step is PlannedWrite {
  return step.action !== "unchanged";
}

export function refOfStep(step: PlannedChange | PlannedObject): Ref {
  return isPrune(step) ? refOf(step.live) : step.ref;
}

export function resourceOf(step: PlannedChange | PlannedObject): Resource {
  return isPrune(step) ? step.resource : step.resource;
}

/** The live object that the step deletes, if it deletes one. */
export function deletedBy(step: PlannedChange): KubeObject | undefined {
  return step.action === "delete" || step.action === "recreate" ? step.live : undefined;
}

export function recordNamespaceIn<T extends Observed>(
  stack: Stack,
  observations: readonly T[],
): T | undefined {
  return observations.find(({ ref }) => isRecordNamespace(stack, ref));
}
