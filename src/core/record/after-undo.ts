// The record during and after the undo of a failed run.

import { uniqueBy } from "../collections.js";
import { rulesBeside } from "../fields/field-rules.js";
import { compact } from "../objects/json.js";
import { keyOf } from "../objects/object.js";
import { allRules } from "../plan/options.js";
import { hidesValues, manifestsByKey } from "./content.js";
import type { StoredContent } from "./next-record.js";
import type { Blob, RecordIndex, RevisionContent } from "./record.js";

/** The record on both sides of the failed run. */
export interface Failure {
  readonly before: RecordIndex;
  readonly failed: RecordIndex;
  /** What tells the run's input from another, unless it came from history or could not be stored. */
  readonly input: Blob | undefined;
}

/** The revision that the failed run added, if it came so far. */
function failedRevision({ before, failed }: Failure): number | undefined {
  const revision = failed.revisions.at(-1)?.revision;
  return revision === before.revisions.at(-1)?.revision ? undefined : revision;
}

function undoneBy(failure: Failure): RecordIndex["undone"] {
  const { before, input } = failure;
  return (input ? undefined : before.undone) ?? compact({ revision: failedRevision(failure), input });
}

/** An object of a hook that the failed run made a member, or pruned, is a hook's again. */
function hooksOf({ before, failed }: Failure): RecordIndex["hooks"] {
  const objects = uniqueBy(
    [before, failed].flatMap(({ hooks }) => hooks?.objects ?? []),
    keyOf,
  );
  return before.hooks ? { ...failed.hooks, objects } : failed.hooks;
}

/** The record before the undo's first write. It lists what the undo may create again, and refuses the input already. */
export function recordDuringUndo(failure: Failure): RecordIndex {
  const { before, failed } = failure;
  const members = uniqueBy([...before.members, ...failed.members], keyOf);
  return { ...failed, members, hooks: hooksOf(failure), unfinished: {}, undone: undoneBy(failure) };
}

/** The manifests from before the failed run, with that run's own for the objects that stay as it left them. */
export function contentAfterUndo(
  before: RevisionContent | undefined,
  failed: RevisionContent,
  remaining: ReadonlySet<string>,
): RevisionContent {
  const staying = [...manifestsByKey(failed)].filter(([key]) => remaining.has(key));
  const { options } = before ?? failed;
  return {
    ...before,
    options: { ...options, mask: allRules(options.mask, failed.options.mask) },
    manifests: [...new Map([...manifestsByKey(before), ...staying]).values()],
  };
}

interface EndedUndo {
  /** The keys of the objects that are as they were before the failed run, or no longer exist. */
  readonly reverted: ReadonlySet<string>;
  /** The keys of the objects that stay as the failed run left them. */
  readonly remaining: ReadonlySet<string>;
  readonly finished: boolean;
  /** The stack's manifests, where they are no longer those from before. */
  readonly stored: StoredContent | undefined;
}

export function recordAfterUndo(
  failure: Failure,
  { reverted, remaining, finished, stored }: EndedUndo,
): RecordIndex {
  const { before, failed } = failure;
  const members = new Map(before.members.map((entry) => [keyOf(entry), entry]));
  for (const entry of failed.members) {
    const key = keyOf(entry);
    if (remaining.has(key) || !(members.has(key) || reverted.has(key))) members.set(key, entry);
  }
  const revision = finished && failedRevision(failure);
  const rules = remaining.size > 0 && failed.rules ? rulesBeside(failed.rules, before.rules) : before.rules;
  return {
    ...failed,
    mode: before.members.length > 0 ? before.mode : failed.mode,
    members: [...members.values()],
    hooks: hooksOf(failure),
    revisions: failed.revisions.map((each) =>
      each.revision === revision ? { ...each, undone: true } : each,
    ),
    current: stored?.blob ?? before.current,
    hidesValues: stored ? hidesValues(stored.content.manifests) || undefined : before.hidesValues,
    unfinished: before.unfinished,
    readiness: before.members.length > 0 ? before.readiness : failed.readiness,
    rules,
    undone: undoneBy(failure),
  };
}
