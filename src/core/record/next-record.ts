import { rulesBeside, rulesInForce } from "../fields/field-rules.js";
import { hideInObject } from "../objects/hide-values.js";
import { compact, equal, type Json } from "../objects/json.js";
import { type KubeObject, keyOf, type Ref, refOf } from "../objects/object.js";
import { withhold } from "../objects/secrecy.js";
import { isWrite } from "../plan/change.js";
import { keyOfChange, summarize } from "../plan/plan.js";
import type { PlannedRun } from "../plan/planned-run.js";
import type { Revision } from "../plan/views.js";
import { hidesValues } from "./content.js";
import { type Entry, fingerprint, isSameManifest, salted } from "./fingerprint.js";
import {
  type Blob,
  type HookState,
  type RecordIndex,
  type RevisionContent,
  type StackRecord,
  type StoredRevision,
  standingFailure,
} from "./record.js";

/** A run without changes leaves the record alone, unless this many objects would cost a dry-run every time. */
const MAX_UNRECORDED_CHECKS = 10;
const MAX_REVISIONS = 10;
/** About 48 MiB, so that the history of a huge stack does not fill etcd. */
const MAX_HISTORY_PARTS = 64;

/** What became of one change. A change without a result was skipped. */
export interface Result {
  /** A change counts as failed from the moment that it may have had an effect, until it is done. */
  readonly state: "done" | "failed";
  /** The object after a write. */
  readonly object?: KubeObject;
  /** Nobody else had a hand in the object, so its fingerprint may be kept. */
  readonly settled?: boolean;
  /** The change is made once the record is closed, so the revision counts it beforehand. */
  readonly announced?: true;
  /** The object was deleted first, and has been created again as it was. */
  readonly putBack?: true;
}

export interface StoredContent {
  readonly content: RevisionContent;
  readonly blob: Blob;
}

interface EndedRun extends Pick<Revision, "time" | "user" | "commit" | "outcome"> {
  /** By key. */
  readonly results: ReadonlyMap<string, Result>;
  /** Expiring Jobs that were to be awaited and were not seen to succeed. Once gone, they must not count as done. */
  readonly unfinishedJobs: ReadonlySet<string>;
  /** The run's manifests, unless they could not be stored. */
  readonly stored: StoredContent | undefined;
  /** The run found nothing to change after a failed run with the same manifests. */
  readonly repeats: boolean;
  /** Objects that the run made for its own use and has yet to delete. If it does not, the next run prunes them. */
  readonly temporary?: readonly Ref[];
}

function nextRevision({ index }: StackRecord): number {
  return (index.revisions.at(-1)?.revision ?? 0) + 1;
}

const isPartial = ({ options }: PlannedRun): boolean => Boolean(options.selector) || options.prune === false;

/** Only other files for the whole stack take the place of an input that was undone. */
const replacesUndoneInput = (planned: PlannedRun): boolean =>
  !isPartial(planned) && planned.request.rollbackTo === undefined;

const isActive = (planned: PlannedRun): boolean => planned.changes.length > 0 || startsHooks(planned);

/** Whether the run finds the whole stack as stated, after one that failed or was killed. */
export function completesFailedRun(planned: PlannedRun, { index }: StackRecord): boolean {
  const whole = planned.request.after === "keep-record" && !isPartial(planned) && planned.objects.length > 0;
  return whole && (index.unfinished ?? standingFailure(index)) !== undefined && !isActive(planned);
}

/** The rules that the stack remembers after this run. */
function rulesAfter(planned: PlannedRun, { index }: StackRecord): RecordIndex["rules"] {
  const rules = isPartial(planned) ? rulesBeside(planned.policy, index.rules) : rulesInForce(planned.policy);
  return Object.keys(rules).length > 0 ? rules : undefined;
}

/** Whether the record no longer says what the files do, though the cluster matches them. */
export function isOutdated(planned: PlannedRun, record: StackRecord): boolean {
  const { objects, forgotten, policy, options, entries } = planned;
  if (!record.secret) return false;
  const checked = objects.filter((each) => !isWrite(each) && each.verification.by !== "record");
  // A digest cannot show that a secret value is a new one.
  const hasSecrets = checked.some(({ sensitive }) => sensitive.length > 0);
  return (
    forgotten.size > 0 ||
    planned.held.some(({ key }) => entries.get(key)?.seen) ||
    !equal(options.readiness as Json | undefined, record.index.readiness as Json | undefined) ||
    Boolean(planned.hooks?.outdated) ||
    (record.index.undone !== undefined && replacesUndoneInput(planned)) ||
    !equal(rulesAfter(planned, record) as Json, record.index.rules as Json) ||
    checked.some((each) => !isSameManifest(each, policy, entries.get(each.key)?.seen)) ||
    (!options.refresh && (hasSecrets || checked.length > MAX_UNRECORDED_CHECKS)) ||
    (objects.length > 0 && !record.index.current)
  );
}

/** Every entry, with each object that the run may come to own. */
function grownEntries({ objects }: PlannedRun, record: StackRecord): Map<string, Entry> {
  const entries = new Map(record.index.members.map((entry) => [keyOf(entry), entry]));
  for (const { key, ref, adopting } of objects.filter(isWrite)) {
    const old = entries.get(key);
    const adoptedIn = adopting ? nextRevision(record) : old?.adoptedIn;
    entries.set(key, { ...ref, adoptedIn, seen: old?.seen && { manifest: old.seen.manifest } });
  }
  return entries;
}

/** The record before the first write. It lists all that the run may create, so that a crash orphans nothing. */
export function grownRecord(planned: PlannedRun, record: StackRecord): RecordIndex {
  const { index } = record;
  const rules = rulesAfter(planned, record);
  return {
    ...index,
    members: [...grownEntries(planned, record).values()],
    // A run that is killed leaves values of both its own manifests and the last run's.
    rules: rules ? rulesBeside(rules, index.rules) : index.rules,
    unfinished: isActive(planned) ? { rollbackTo: planned.request.rollbackTo } : index.unfinished,
    hooks: planned.hooks?.during,
  };
}

function entriesAfter(
  planned: PlannedRun,
  record: StackRecord,
  { results, unfinishedJobs, temporary = [] }: EndedRun,
): Entry[] {
  const entries = grownEntries(planned, record);
  for (const object of planned.objects) {
    const { key, ref } = object;
    const result: Result | undefined = isWrite(object)
      ? results.get(key)
      : { state: "done", object: object.live, settled: !object.needs };
    if (!result && !planned.entries.has(key)) entries.delete(key);
    const isUnfinished = unfinishedJobs.has(key);
    if (result?.state !== "done" || (object.verification.by === "record" && !isUnfinished)) continue;
    const adoptedIn = object.action === "create" ? undefined : entries.get(key)?.adoptedIn;
    const settled = result.settled ? result.object : undefined;
    const seen = fingerprint(object, planned.policy, settled);
    const holdsCopy =
      ref.namespace !== record.stack.namespace &&
      hideInObject(withhold(object.manifest, object.sensitive), planned.sensitiveValues).pieces.length > 0;
    entries.set(key, {
      // Only its write shows whether an object of a new kind has a namespace.
      ...(object.unserved && result.object ? refOf(result.object) : ref),
      adoptedIn,
      seen: isUnfinished ? undefined : holdsCopy && result.object ? salted(seen, result.object) : seen,
    });
  }
  // The stored manifests lack a held member, and an entry without a fingerprint shows that they have been stored.
  for (const { key, ref } of planned.held)
    entries.set(key, { ...ref, adoptedIn: entries.get(key)?.adoptedIn });
  for (const key of planned.forgotten) entries.delete(key);
  for (const { key } of planned.prunes) if (results.get(key)?.state === "done") entries.delete(key);
  for (const ref of temporary) entries.set(keyOf(ref), ref);
  return [...entries.values()];
}

/** The record after a run, however far the run came, and the number of the revision that it adds. */
export function nextRecord(
  planned: PlannedRun,
  record: StackRecord,
  ended: EndedRun,
): { index: RecordIndex; revision?: number } {
  const { index } = record;
  const { time, user, commit, outcome, results, stored } = ended;
  const { mode } = planned.policy;
  // The revision of a run that was killed is added by the run that finds its work complete.
  const completes = outcome === "applied" && index.unfinished && completesFailedRun(planned, record);
  const revision = results.size > 0 || completes ? nextRevision(record) : undefined;
  // A run that stopped before its first change has stated nothing.
  if (!revision && isActive(planned)) return { index };

  const content = stored?.blob;
  const revisions = index.revisions.map((each) =>
    ended.repeats && each === index.revisions.at(-1) ? { ...each, outcome, content } : each,
  );
  if (revision) {
    const counts = (result: Result | undefined) => result?.state === "done" || result?.announced;
    const done = planned.plan.changes.filter((change) => counts(results.get(keyOfChange(change))));
    const summary = summarize(done, planned.plan.summary.unchanged);
    const { rollbackTo } = planned.request;
    revisions.push(compact({ revision, time, user, mode, outcome, commit, rollbackTo, summary, content }));
  }
  const members = entriesAfter(planned, record, ended);
  return {
    revision,
    index: {
      mode,
      members,
      hooks: hookStateAfter(planned, ended, members),
      revisions: bounded(revisions),
      current: content,
      unfinished: revision ? undefined : index.unfinished,
      undone: replacesUndoneInput(planned) ? undefined : index.undone,
      rules: rulesAfter(planned, record),
      readiness: planned.options.readiness,
      hidesValues: (stored && hidesValues(stored.content.manifests)) || undefined,
    },
  };
}

/** The newest revisions that fit the limits, and always the last two and the target of a rollback that has just failed. */
function bounded(revisions: readonly StoredRevision[]): StoredRevision[] {
  const recent = revisions.slice(-MAX_REVISIONS);
  const partsFrom = (start: number): number =>
    recent.slice(start).reduce((sum, { content }) => sum + (content?.parts ?? 0), 0);
  const fitting = recent.filter(
    (_, index) => index >= recent.length - 2 || partsFrom(index) <= MAX_HISTORY_PARTS,
  );
  const last = revisions.at(-1);
  const needed = last?.outcome === "failed" ? last.rollbackTo : undefined;
  return revisions.filter((each) => fitting.includes(each) || each.revision === needed);
}

const startsHooks = ({ hooks }: PlannedRun): boolean => Boolean(hooks?.started.length);

/**
 * What the record says about hooks. That is nothing once the stack has neither a hook nor an object of one, so that its
 * record can be of version 1 again.
 */
function hookStateAfter(
  { hooks, prunes }: PlannedRun,
  { outcome, results }: Pick<EndedRun, "outcome" | "results">,
  members: readonly Entry[],
): HookState | undefined {
  if (!hooks) return undefined;
  const state = outcome === "applied" ? hooks.after : hooks.during;
  const made = new Set(hooks.started.filter(({ id }) => results.has(id)).map(({ change }) => change.key));
  const pruned = prunes.filter(({ key }) => results.get(key)?.state === "done" && !made.has(key));
  const gone = new Set([...pruned.map(({ key }) => key), ...members.map(keyOf)]);
  const objects = state.objects.filter((ref) => !gone.has(keyOf(ref)));
  return objects.length + hooks.stored.length > 0 ? { ...state, objects } : undefined;
}
