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
import { isHomeOf } from "../rules/namespaces.js";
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
export interface Wanted {
  readonly key: string;
  readonly ref: Ref;
  readonly resource: Resource;
  readonly source: Source;
  /** Normalised and placed in its namespace. It has no marks, and may hold nulls. */
  readonly manifest: KubeObject;
  readonly masked: readonly Pattern[];
  readonly ignored: readonly Pattern[];
  /** It is written beside the stack and gets no marks. */
  readonly outsider?: true;
  /** The manifest that the stack wrote last. It is read only where another manager owns an atomic map or list. */
  readonly previous?: KubeObject;
}

/** A wanted object beside what the cluster holds. */
export interface Subject {
  readonly wanted: Wanted;
  readonly live: KubeObject | undefined;
  /** It exists and is not a member yet. */
  readonly joining: boolean;
  /** Names what sets its replica count. */
  readonly autoscaler?: string;
  /** The object of this name that is being deleted, and has to go first. */
  readonly departing?: KubeObject;
}

export interface Write {
  readonly method: "apply" | "replace";
  /** Without preconditions. */
  readonly body: KubeObject;
  /** The fields that are ours afterwards. */
  readonly claim: KubeObject;
  /** The atomic maps and lists that stay other managers', because the body keeps what those added. */
  readonly leftToOthers?: readonly ManagedFieldsEntry[];
}

interface Judged extends Subject {
  readonly fields: readonly FieldChange[];
  readonly kept: readonly Field[];
  /** The keys of objects in this plan whose change bears on this one. */
  readonly needs?: readonly string[];
}

export interface WriteStep extends Judged {
  readonly action: "create" | "update" | "recreate";
  readonly write: Write;
  /** What the server's dry-run returned, or what we expect of it. */
  readonly after: KubeObject;
  readonly reason?: string;
  readonly unverified?: string;
}

export interface UnchangedStep extends Judged {
  readonly action: "unchanged";
  /** The record showed it to be unchanged, without a dry-run. */
  readonly skipped?: true;
}

export type WantedStep = WriteStep | UnchangedStep;

export interface DropStep {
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
export type ChangeStep = WriteStep | DropStep;

export function isDrop(step: ChangeStep | WantedStep): step is DropStep {
  return step.action === "delete" || step.action === "untrack";
}

export function isWrite(step: WantedStep): step is WriteStep {
  return step.action !== "unchanged";
}

export function refOfStep(step: ChangeStep | WantedStep): Ref {
  return isDrop(step) ? refOf(step.live) : step.wanted.ref;
}

export function resourceOf(step: ChangeStep | WantedStep): Resource {
  return isDrop(step) ? step.resource : step.wanted.resource;
}

/** The live object that the step deletes, if it deletes one. */
export function doomedBy(step: ChangeStep): KubeObject | undefined {
  return step.action === "delete" || step.action === "recreate" ? step.live : undefined;
}

export function homeOf<T extends Subject>(stack: Stack, subjects: readonly T[]): T | undefined {
  return subjects.find(({ wanted }) => isHomeOf(stack, wanted.ref));
}
