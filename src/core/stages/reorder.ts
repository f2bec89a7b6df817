import { unique } from "../collections.js";
import { PLAIN, type Stage, type Wave } from "../graph/order.js";
import { keyOf } from "../objects/object.js";
import {
  backendPart,
  type Deferral,
  type DownBackend,
  type PlannedPrune,
  type PlannedWrite,
} from "../plan/change.js";
import { GONE, type SchedulePhase } from "../plan/phase.js";
import { deletesFirst } from "./draft.js";
import type { OwnRights } from "./rights.js";

/** What moves changes out of their usual order. The changes' own deferrals do the rest. */
export interface Staging {
  /** What has to happen before the record can be written, and so before the lock. */
  readonly record?: Deferral;
  /** The stack's fail-closed webhooks that have a say in writes of the record. */
  readonly overRecord?: readonly WebhookOverRecord[];
  readonly rights?: OwnRights;
  /** What has to happen before the first hook can be written. */
  readonly hooks?: readonly Deferral[];
}

export interface WebhookOverRecord extends DownBackend {
  readonly key: string;
  /** The server calls it for the record already. */
  readonly inForce: boolean;
}

/** A stage with the phases that go right before and after its write. */
export interface FramedStage extends Stage {
  readonly before?: readonly SchedulePhase[];
  readonly after?: readonly SchedulePhase[];
}

interface Reordered {
  readonly beforeLock: readonly FramedStage[];
  readonly beforeHooks: readonly FramedStage[];
  readonly locked: readonly FramedStage[];
}

/** Moves each repair and each delete ahead of the change that needs it, and leaves all else in its order. */
export function reorder(
  given: readonly Stage[],
  prunes: readonly PlannedPrune[],
  waves: ReadonlyMap<string, Wave>,
  { record, overRecord = [], rights, hooks = [] }: Staging,
): Reordered {
  const writes = given.flatMap(({ changes }) => changes);
  const all = [...writes, ...prunes];
  if (!record && !rights && overRecord.length + hooks.length === 0 && !all.some(({ deferral }) => deferral))
    return { beforeLock: [], beforeHooks: [], locked: given };

  const dependsOn = ({ key }: PlannedWrite): string[] => (waves.get(key) ?? PLAIN).dependsOn.map(keyOf);
  const backendsOf = new Map<string, readonly string[]>([
    ...overRecord.filter(({ inForce }) => !inForce).map(({ key, workloads }) => [key, workloads] as const),
    ...writes.flatMap(({ key, first }) => (first?.returnsAfter ? [[key, first.returnsAfter] as const] : [])),
  ]);
  const stages = withLastOnes(given, backendsOf, dependsOn);
  const firsts = new Map(all.filter(({ first }) => first).map((change) => [change.key, change]));
  const placed = new Set(rights?.steps.flatMap((step) => step.map(({ key }) => key)));
  const ordered: FramedStage[] = [];
  // A repair can be among what it waits for itself.
  const moved = new Set<string>();
  const returning = writes.filter(({ first }) => first?.returnsAfter).map(({ key }) => key);

  const deleting = (deferrals: readonly (Deferral | undefined)[]): SchedulePhase[] => {
    const changes = [...deletesFirst(deferrals).keys()].flatMap((key) => firsts.get(key) ?? []);
    for (const { key } of changes) firsts.delete(key);
    if (changes.length === 0) return [];
    const neededBy = new Map(
      changes.map(({ key }) => [
        key,
        all
          .filter((each) => each.key === key || each.deferral?.deletes?.some((one) => one.key === key))
          .map((each) => each.key),
      ]),
    );
    return [{ op: "recheck", changes }, { op: "delete-first", changes, neededBy }, GONE];
  };

  const ahead = (deferrals: readonly (Pick<Deferral, "after"> | undefined)[]): void => {
    const keys = new Set(deferrals.flatMap((deferral) => deferral?.after ?? []));
    for (const stage of keys.size > 0 ? stages : []) {
      const changes = stage.changes.filter(({ key }) => keys.has(key) && !placed.has(key) && !moved.has(key));
      for (const { key } of changes) moved.add(key);
      if (changes.length > 0) place(changes, changes.flatMap(dependsOn));
    }
  };

  function place(candidates: readonly PlannedWrite[], awaits: readonly string[]): void {
    const waiting = candidates.flatMap(({ key, deferral }) =>
      placed.has(key) ? [] : (backendPart(deferral) ?? []),
    );
    const down = new Set(waiting.flatMap(({ backend }) => backend?.workloads ?? []));
    // The backend cannot be ready before its repair.
    if (waiting.length > 0) ordered.push({ changes: [], awaits: awaits.filter((key) => !down.has(key)) });
    ahead(waiting);
    // What waits for a repair is admitted like any other write, by the webhook that had to make way.
    if (waiting.some(({ after = [] }) => after.length > 0)) ahead([{ after: returning }]);
    const takes = ({ deferral }: PlannedWrite): boolean =>
      deferral !== undefined &&
      !deferral.backend &&
      Boolean(deferral.after?.length || deferral.deletes?.length);
    const write = (changes: readonly PlannedWrite[], first: readonly string[]): void => {
      const due = changes.filter(({ key }) => !placed.has(key));
      for (const { key } of due) placed.add(key);
      const probed = overRecord.filter(({ key }) => due.some((change) => change.key === key));
      ordered.push({
        changes: due,
        awaits: unique([...first, ...due.flatMap(({ key }) => backendsOf.get(key) ?? [])]),
        before: deleting(due.map(({ deferral }) => deferral)),
        after: probed.slice(0, 1).map((backend) => ({ op: "wait", until: "record-writable", backend })),
      });
    };
    write(
      candidates.filter((each) => !takes(each)),
      awaits,
    );
    // What needs a delete has a stage of its own, which keeps the interruption short.
    const takers = candidates.filter((each) => takes(each) && !placed.has(each.key));
    ahead(takers.map(({ deferral }) => deferral));
    if (takers.length > 0) write(takers, []);
  }

  if (record) {
    ordered.push({ changes: [], awaits: [], before: deleting([record]) });
    ahead([record]);
    ordered.push({
      changes: [],
      awaits: [],
      after: [{ op: "wait", until: "record-writable", backend: record.backend }],
    });
  }
  const beforeLock = ordered.splice(0);
  ordered.push({ changes: [], awaits: [], before: deleting(hooks) });
  ahead(hooks);
  const beforeHooks = ordered.splice(0);
  const pastWebhooks = all.flatMap(({ deferral }) => backendPart(deferral) ?? []);
  ordered.push({ changes: [], awaits: [], before: deleting(pastWebhooks) });
  for (const { changes, awaits } of stages) place(changes, awaits);
  ordered.push({ changes: [], awaits: [], before: deleting(prunes.map(({ deferral }) => deferral)) });
  return { beforeLock, beforeHooks, locked: ordered };
}

/** Puts at the end what was allowed to go unverified, a webhook whose backend comes later, and what needs either. */
function withLastOnes(
  stages: readonly Stage[],
  backendsOf: ReadonlyMap<string, readonly string[]>,
  dependsOn: (change: PlannedWrite) => string[],
): Stage[] {
  const due = new Set(stages.flatMap(({ changes }) => changes.map(({ key }) => key)));
  const moved = new Set<string>();
  const [staying, allowed, following]: [Stage[], PlannedWrite[], Stage[]] = [[], [], []];
  const allowedAwaits: string[] = [];
  for (const { changes, awaits } of stages) {
    const follows = changes.filter(
      (change) =>
        (backendsOf.get(change.key) ?? []).some((key) => due.has(key) || moved.has(key)) ||
        (moved.size > 0 &&
          [...dependsOn(change), ...(change.needs ?? []), `/Namespace//${change.ref.namespace}`].some((key) =>
            moved.has(key),
          )),
    );
    const last = changes.filter((change) => change.deferral?.turn === "last" && !follows.includes(change));
    for (const { key } of [...follows, ...last]) moved.add(key);
    for (const { key } of changes) due.delete(key);
    staying.push({
      changes: changes.filter(({ key }) => !moved.has(key)),
      awaits: awaits.filter((key) => !moved.has(key)),
    });
    allowed.push(...last);
    allowedAwaits.push(...last.flatMap(dependsOn));
    if (follows.length > 0) following.push({ changes: follows, awaits: follows.flatMap(dependsOn) });
  }
  return [
    ...staying,
    ...(allowed.length > 0 ? [{ changes: allowed, awaits: allowedAwaits }] : []),
    ...following,
  ];
}
