import { unique } from "../../core/collections.js";
import { hideInObject } from "../../core/objects/hide-values.js";
import { equal, type Json } from "../../core/objects/json.js";
import { type KubeObject, keyOf, refOf } from "../../core/objects/object.js";
import { secretsOf } from "../../core/objects/secrecy.js";
import { sensitiveValuesOf } from "../../core/objects/sensitive-values.js";
import { rulesBeside, rulesInForce } from "../../core/planning/field-rules.js";
import { type Entry, fingerprint, isSameStatement } from "../../core/planning/fingerprint.js";
import { allRules } from "../../core/planning/options.js";
import { isWrite, type WantedStep } from "../../core/planning/step.js";
import { type Index, standingFailure } from "../../stack/format.js";
import {
  type Content,
  latestContent,
  manifestsByKey,
  type StoredManifest,
  withoutSecretValues,
} from "../../stack/history.js";
import type { StackRecord } from "../../stack/record.js";
import type { Prepared } from "../intent.js";
import type { Run } from "./run.js";

/** A run without changes leaves the record alone, unless this many objects would cost a dry-run every time. */
const MANY_DOUBTS = 10;

function entriesIn({ index }: StackRecord): Map<string, Entry> {
  return new Map(index.members.map((entry) => [keyOf(entry), entry]));
}

export function nextRevision({ index }: StackRecord): number {
  return (index.revisions.at(-1)?.revision ?? 0) + 1;
}

/** Whether the run finds the whole stack as stated, after one that failed or was killed. */
export function vindicates(
  { plan, intent: { options, purpose }, steps }: Prepared,
  { index }: StackRecord,
): boolean {
  const whole = purpose.kind !== "delete" && !options.selector && options.prune !== false && steps.length > 0;
  const inDoubt = (index.unfinished ?? standingFailure(index)) !== undefined;
  return whole && inDoubt && plan.changes.length === 0;
}

/** The rules that the stack remembers after this run. */
export function rulesAfter({ judge, intent: { options } }: Prepared, { index }: StackRecord): Index["rules"] {
  const isPartial = options.selector || options.prune === false;
  const rules = isPartial ? rulesBeside(judge.policy, index.rules) : rulesInForce(judge.policy);
  return Object.keys(rules).length > 0 ? rules : undefined;
}

/** Whether the record no longer says what the files do, though the cluster matches them. */
export function isOutdated(prepared: Prepared, record: StackRecord): boolean {
  const { steps, forgotten, judge, intent } = prepared;
  if (!record.secret) return false;
  const entries = entriesIn(record);
  const checked = steps.filter((step) => step.action === "unchanged" && !step.skipped);
  const restated = checked.some(
    (step) => !isSameStatement(step, judge.policy, entries.get(step.wanted.key)?.seen),
  );
  // A digest cannot show that a secret value is a new one.
  const secret = checked.some(({ wanted }) => secretsOf([wanted.manifest], wanted.masked).length > 0);
  const doubtful = !intent.options.refresh && (secret || checked.length > MANY_DOUBTS);
  const hasOtherRules = !equal(rulesAfter(prepared, record) as Json, record.index.rules as Json);
  return (
    forgotten.size > 0 || hasOtherRules || restated || doubtful || (steps.length > 0 && !record.index.current)
  );
}

/** Whether the last run's manifests cannot be read. Looking costs a request, so only `--refresh` does. */
export async function hasLostContent({ prepared, session }: Run, record: StackRecord): Promise<boolean> {
  if (!prepared.intent.options.refresh || prepared.steps.length === 0) return false;
  return (await latestContent(session.client, record)) === undefined;
}

/** The entries with every object that this run may come to own, so that a crash orphans none. */
export function grown({ steps }: Prepared, record: StackRecord): Entry[] {
  const entries = entriesIn(record);
  for (const { wanted, joining } of steps.filter(isWrite)) {
    const old = entries.get(wanted.key);
    const adoptedIn = joining ? nextRevision(record) : old?.adoptedIn;
    entries.set(wanted.key, { ...wanted.ref, adoptedIn, seen: old?.seen && { manifest: old.seen.manifest } });
  }
  return [...entries.values()];
}

/** The entries after the run, however far it came. */
export function shrunk(run: Run, record: StackRecord): Entry[] {
  const { steps, drops, forgotten, judge } = run.prepared;
  const before = entriesIn(record);
  const entries = new Map(grown(run.prepared, record).map((entry) => [keyOf(entry), entry]));
  const settledState = (step: WantedStep): KubeObject | undefined => {
    if (!isWrite(step)) return step.needs ? undefined : step.live;
    const written = run.written.get(step.wanted.key);
    return written?.settled ? written.object : undefined;
  };
  for (const step of steps) {
    const { key, ref } = step.wanted;
    const state = isWrite(step) ? run.stateOf(key) : "done";
    if (state === "skipped" && !before.has(key)) entries.delete(key);
    const unproven = run.unproven.has(key);
    if (state !== "done" || (step.action === "unchanged" && step.skipped && !unproven)) continue;
    const adoptedIn = step.action === "create" ? undefined : entries.get(key)?.adoptedIn;
    const seen = unproven ? undefined : fingerprint(step, judge.policy, settledState(step));
    entries.set(key, { ...ref, adoptedIn, seen });
  }
  const dropped = drops.flat().filter(({ key }) => run.stateOf(key) === "done");
  for (const key of [...forgotten, ...dropped.map((step) => step.key)]) entries.delete(key);
  return [...entries.values()];
}

/** Those who may read the record's namespace must not come by the Secrets of another through it. */
function storing(
  { manifests, sensitiveValues }: Prepared,
  home: string,
): (step: WantedStep) => StoredManifest {
  // A Secret's values are known again from the Secret. Those that a manifest names would be forgotten.
  const named = sensitiveValuesOf(manifests, () => []);
  return ({ wanted, live }) => {
    if (wanted.ref.namespace !== home) return withoutSecretValues(wanted, live, sensitiveValues);
    const { pieces } = hideInObject(wanted.manifest, named);
    return {
      object: wanted.manifest,
      source: wanted.source,
      ...(pieces.length > 0 && { sensitiveValues: unique(pieces) }),
    };
  };
}

/** The whole stack as this run states it. Members that it leaves alone keep the manifest and the rules that they had. */
export async function contentAfter(run: Run, record: StackRecord): Promise<Content> {
  const { steps, drops, forgotten, catalog, judge } = run.prepared;
  const { stack, index } = record;
  const settled = new Set([
    ...steps.map(({ wanted }) => wanted.key),
    ...drops.flat().map(({ key }) => key),
    ...forgotten,
  ]);
  const untouched = index.members.filter((entry) => !settled.has(keyOf(entry)));
  const earlier = untouched.length > 0 ? await latestContent(run.clerk, record) : undefined;
  const byKey = manifestsByKey(earlier);
  const carried = untouched.map((entry): StoredManifest => {
    const { group, kind, namespace, name } = entry;
    const apiVersion = catalog.preferred(entry)?.apiVersion ?? `${group}/v1`;
    const object = { apiVersion, kind, metadata: { name, namespace: namespace || undefined } };
    return byKey.get(keyOf(entry)) ?? { object, source: { file: "the record", line: 1 }, unknown: true };
  });
  const { exact, managers } = judge.policy;
  const mask = allRules(earlier?.options.mask, judge.policy.mask);
  const ignore = allRules(earlier?.options.ignore, judge.policy.ignore);
  const manifests = [...steps.map(storing(run.prepared, stack.namespace)), ...carried];
  return { options: { exact, ignore, mask, managers }, manifests };
}

/** A retry states what the last run did. A revert does not. */
export async function repeatsLastRun(run: Run, record: StackRecord): Promise<boolean> {
  const [last, now] = await Promise.all([latestContent(run.clerk, record), contentAfter(run, record)]);
  const objects = (content: Content | undefined): Json | undefined =>
    content && Object.fromEntries(content.manifests.map(({ object }) => [keyOf(refOf(object)), object]));
  return equal(objects(last), objects(now));
}
