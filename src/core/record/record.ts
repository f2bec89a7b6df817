import type { FieldRules } from "../fields/field-rules.js";
import type { Stack } from "../objects/marks.js";
import type { KubeObject, Manifest, Ref } from "../objects/object.js";
import type { Pattern } from "../objects/pattern.js";
import type { CustomReadiness, FieldOptions } from "../plan/options.js";
import type { Mode } from "../plan/plan.js";
import type { Revision } from "../plan/views.js";
import type { Entry } from "./fingerprint.js";
import type { Copy } from "./origins.js";

/** Bytes that are kept in Secrets of their own beside the record. They are never changed, only deleted. */
export type Blob = { readonly id: string; readonly parts: number };

export interface StoredRevision extends Revision {
  /** Absent when it could not be stored. */
  readonly content?: Blob;
}

/** What the record says about a stack's hooks. Their manifests are in the history. */
export interface HookState {
  /** The objects that hooks have made, or are about to. They carry the stack's marks, but are no members. */
  readonly objects: readonly Ref[];
  /** The keys of the hooks whose release has yet to be installed by a run that succeeds. */
  readonly installing?: readonly string[];
  /** A delete has begun, and found this many members. */
  readonly deleting?: number;
}

/** What the record holds. No secret value can be guessed from it. */
export interface RecordIndex {
  readonly mode: Mode;
  readonly members: readonly Entry[];
  /** The oldest revision comes first. */
  readonly revisions: readonly StoredRevision[];
  /** The manifests of the last run. A run that changed nothing can leave it ahead of the last revision. */
  readonly current?: Blob;
  /** A run has begun to write since the last revision, and has added none: it is under way, or was killed. */
  readonly unfinished?: Pick<Revision, "rollbackTo">;
  /** The field rules for every run that states no others. */
  readonly rules?: FieldRules;
  /** The readiness rules for every run that states no others. */
  readonly readiness?: readonly CustomReadiness[];
  /** `current` tells of sensitive values outside sensitive fields, which the next plan has to hide. */
  readonly hidesValues?: true;
  readonly hooks?: HookState;
  /** A failed run was undone, and no run from files has followed. The blob tells that run's input from another. */
  readonly undone?: { readonly revision?: number; readonly input?: Blob };
}

/** A stack's state as it was read from the cluster. */
export interface StackRecord {
  readonly stack: Stack;
  /** Absent for a stack that does not exist yet. */
  readonly secret: KubeObject | undefined;
  readonly index: RecordIndex;
  /** Where an index that is too large for the record is kept. */
  readonly spill?: Blob;
}

export function blobsOf({ revisions, current, undone }: RecordIndex): Blob[] {
  return [...revisions.map(({ content }) => content), current, undone?.input].filter(
    (blob) => blob !== undefined,
  );
}

/** The last revision, if it failed and no run since has stated anything else. */
export function standingFailure({ revisions, current }: RecordIndex): StoredRevision | undefined {
  const last = revisions.at(-1);
  return last?.outcome === "failed" && last.content?.id === current?.id ? last : undefined;
}

/** Tells a revision from one with the same number in an earlier record of the same name. */
export function lastRevisionId({ secret, index }: StackRecord): string | undefined {
  const revision = index.revisions.at(-1)?.revision;
  return revision === undefined ? undefined : `${secret?.metadata.uid}/${revision}`;
}

export interface StoredManifest extends Manifest {
  /** Where its secret values have been emptied. */
  readonly withheld?: readonly Pattern[];
  /** `(hidden)` stands for sensitive values in its other fields. `withheld` is then present, and may be empty. */
  readonly redacted?: true;
  /** Which Secrets' keys the marks stand for, where that is known. */
  readonly copies?: readonly Copy[];
  /** A member whose manifest is not known. Only its identity is stored. */
  readonly unknown?: true;
}

/** The whole stack as one run stated it. */
export interface RevisionContent {
  readonly options: FieldOptions;
  readonly manifests: readonly StoredManifest[];
  /** Absent for a stack without hooks. A hook may have `generateName` in place of a name. */
  readonly hooks?: readonly StoredManifest[];
}
