import type { Run } from "../../engine/execute/run.js";
import { type RecordIndex, standingFailure } from "../../inventory/format.js";
import {
  latestContent,
  manifestsByKey,
  type RevisionContent,
  type StoredManifest,
  withoutSecretValues,
} from "../../inventory/history.js";
import type { StackRecord } from "../../inventory/stack-record.js";
import { unique } from "../collections.js";
import { rulesBeside, rulesInForce } from "../fields/field-rules.js";
import { hideInObject } from "../objects/hide-values.js";
import { equal, type Json } from "../objects/json.js";
import { type KubeObject, keyOf, refOf } from "../objects/object.js";
import { secretsOf } from "../objects/secrecy.js";
import { sensitiveValuesOf } from "../objects/sensitive-values.js";
import { isWrite, type PlannedObject } from "../plan/change.js";
import { allRules } from "../plan/options.js";
import type { PreparedPlan } from "../plan/request.js";
import { type Entry, fingerprint, isSameManifest } from "./fingerprint.js";

/** A run without changes leaves the record alone, unless this many objects would cost a dry-run every time. */
const MANY_DOUBTS = 10;

function entriesIn({ index }: StackRecord): Map<string, Entry> {
  return new Map(index.members.map((entry) => [keyOf(entry), entry]));
}

export function nextRevision({ index }: StackRecord): number {
  return (index.revisions.at(-1)?.revision ?? 0) + 1;
}

/** Whether the run finds the whole stack as stated, after one that failed or was killed. */
export function completesFailedRun(
  { plan, request: { options, purpose }, steps }: PreparedPlan,
  { index }: StackRecord,
): boolean {
  const whole = purpose.kind !== "delete" && !options.selector && options.prune !== false && steps.length > 0;
  const inDoubt = (index.unfinished ?? standingFailure(index)) !== undefined;
  return whole && inDoubt && plan.changes.length === 0;
}

/** The rules that the stack remembers after this run. */
export function rulesAfter(
  { guardContext, request: { options } }: PreparedPlan,
  { index }: StackRecord,
): RecordIndex["rules"] {
  const isPartial = options.selector || options.prune === false;
  const rules = isPartial ? rulesBeside(guardContext.policy, index.rules) : rulesInForce(guardContext.policy);
  return Object.keys(rules).length > 0 ? rules : undefined;
}

/** Whether the record no longer says what the files do, though the cluster matches them. */
export function isOutdated(prepared: PreparedPlan, record: StackRecord): boolean {
  const { steps, forgotten, guardContext, request } = prepared;
  if (!record.secret) return false;
  const entries = entriesIn(record);
  const checked = steps.filter((step) => step.action === "unchanged" && !step.skipped);
  const restated = checked.some(
    (step) => !isSameManifest(step, guardContext.policy, entries.get(step.key)?.seen),
  );
  // A digest cannot show that a secret value is a new one.
  const secret = checked.some(({ manifest, masked }) => secretsOf([manifest], masked).length > 0);
  const doubtful = !request.options.refresh && (secret || checked.length > MANY_DOUBTS);
  const hasOtherRules = !equal(rulesAfter(prepared, record) as Json, record.index.rules as Json);
  return (
    forgotten.size > 0 || hasOtherRules || restated || doubtful || (steps.length > 0 && !record.index.current)
  );
}

/** Whether the last run's manifests cannot be read. Looking costs a request, so only `--refresh` does. */
export async function hasLostContent({ prepared, session }: Run, record: StackRecord): Promise<boolean> {
  if (!prepared.request.options.refresh || prepared.steps.length === 0) return false;
  return (await latestContent(session.client, record)) === undefined;
}

/** The entries with every object that this run may come to own, so that a crash orphans none. */
export function grown({ steps }: PreparedPlan, record: StackRecord): Entry[] {
  const entries = entriesIn(record);
  for (const { key, ref, adopting } of steps.filter(isWrite)) {
    const old = entries.get(key);
    const adoptedIn = adopting ? nextRevision(record) : old?.adoptedIn;
    entries.set(key, { ...ref, adoptedIn, seen: old?.seen && { manifest: old.seen.manifest } });
  }
  return [...entries.values()];
}

/** The entries after the run, however far it came. */
export function shrunk(run: Run, record: StackRecord): Entry[] {
  const { steps, prunes, forgotten, guardContext } = run.prepared;
  const before = entriesIn(record);
  const entries = new Map(grown(run.prepared, record).map((entry) => [keyOf(entry), entry]));
  const settledState = (step: PlannedObject): KubeObject | undefined => {
    if (!isWrite(step)) return step.needs ? undefined : step.live;
    const written = run.written.get(step.key);
    return written?.settled ? written.object : undefined;
  };
  for (const step of steps) {
    const { key, ref } = step;
    const state = isWrite(step) ? run.stateOf(key) : "done";
    if (state === "skipped" && !before.has(key)) entries.delete(key);
    const unfinishedJobs = run.unfinishedJobs.has(key);
    if (state !== "done" || (step.action === "unchanged" && step.skipped && !unfinishedJobs)) continue;
    const adoptedIn = step.action === "create" ? undefined : entries.get(key)?.adoptedIn;
    const seen = unfinishedJobs ? undefined : fingerprint(step, guardContext.policy, settledState(step));
    entries.set(key, { ...ref, adoptedIn, seen });
  }
  const dropped = prunes.flat().filter(({ key }) => run.stateOf(key) === "done");
  for (const key of [...forgotten, ...dropped.map((step) => step.key)]) entries.delete(key);
  return [...entries.values()];
}

/** Those who may read the record's namespace must not come by the Secrets of another through it. */
function storing(
  { manifests, sensitiveValues }: PreparedPlan,
  home: string,
): (step: PlannedObject) => StoredManifest {
  // A Secret's values are known again from the Secret. Those that a manifest names would be forgotten.
  const named = sensitiveValuesOf(manifests, () => []);
  return (observed) => {
    const { live } = observed;
    if (observed.ref.namespace !== home) return withoutSecretValues(observed, live, sensitiveValues);
    const { pieces } = hideInObject(observed.manifest, named);
    return {
      object: observed.manifest,
      source: observed.source,
      ...(pieces.length > 0 && { sensitiveValues: unique(pieces) }),
    };
  };
}

/** The whole stack as this run states it. Members that it leaves alone keep the manifest and the rules that they had. */
export async function contentAfter(run: Run, record: StackRecord): Promise<RevisionContent> {
  const { steps, prunes, forgotten, discovery, guardContext } = run.prepared;
  const { stack, index } = record;
  const settled = new Set([
    ...steps.map(({ key }) => key),
    ...prunes.flat().map(({ key }) => key),
    ...forgotten,
  ]);
  const untouched = index.members.filter((entry) => !settled.has(keyOf(entry)));
  const earlier = untouched.length > 0 ? await latestContent(run.recordClient, record) : undefined;
  const byKey = manifestsByKey(earlier);
  const carried = untouched.map((entry): StoredManifest => {
    const { group, kind, namespace, name } = entry;
    const apiVersion = discovery.preferred(entry)?.apiVersion ?? `${group}/v1`;
    const object = { apiVersion, kind, metadata: { name, namespace: namespace || undefined } };
    return byKey.get(keyOf(entry)) ?? { object, source: { file: "the record", line: 1 }, unknown: true };
  });
  const { exact, managers } = guardContext.policy;
  const mask = allRules(earlier?.options.mask, guardContext.policy.mask);
  const ignore = allRules(earlier?.options.ignore, guardContext.policy.ignore);
  const manifests = [...steps.map(storing(run.prepared, stack.namespace)), ...carried];
  return { options: { exact, ignore, mask, managers }, manifests };
}

/** A retry states what the last run did. A revert does not. */
export async function repeatsLastRun(run: Run, record: StackRecord): Promise<boolean> {
  const [last, now] = await Promise.all([latestContent(run.recordClient, record), contentAfter(run, record)]);
  const objects = (content: RevisionContent | undefined): Json | undefined =>
    content && Object.fromEntries(content.manifests.map(({ object }) => [keyOf(refOf(object)), object]));
  return equal(objects(last), objects(now));
}
