import { setImmediate as nextTurn } from "node:timers/promises";
import { mapPool, uniqueBy } from "../../core/collections.js";
import {
  type Answers,
  EffectContext,
  type EffectInput,
  type PodRefusal,
} from "../../core/effects/context.js";
import { effectsIn, readsFor } from "../../core/effects/effects.js";
import { hookCreations } from "../../core/effects/hooks.js";
import { likelyWrites } from "../../core/effects/likely.js";
import { isUnanswered } from "../../core/effects/pod-refused.js";
import { podsToSend } from "../../core/effects/pods.js";
import { restartable } from "../../core/effects/stale-config.js";
import { predict } from "../../core/fields/predict.js";
import type { PlannedHook } from "../../core/hooks/planned.js";
import { stringifyJson } from "../../core/objects/json.js";
import type { KubeObject } from "../../core/objects/object.js";
import {
  isWrite,
  type Observed,
  type PlannedObject,
  type PlannedPrune,
  unplanned,
} from "../../core/plan/change.js";
import { holdable } from "../../core/plan/holds.js";
import type { Effect, EffectType } from "../../core/plan/plan.js";
import type { Snapshot } from "../../core/plan/snapshot.js";
import { restartsOf } from "../../core/rules/rollouts.js";
import { dryRunObject } from "../dry-run/object.js";
import type { Observing } from "../observe/observe.js";
import { EffectLists } from "./lists.js";
import { PodDryRuns } from "./pods.js";

interface FoundEffects {
  /** The plan's objects, with the restarts that `restartStale` adds. */
  readonly objects: readonly PlannedObject[];
  /** Which hooks start is known only from those objects, and they have effects of their own. */
  effectsWith(started: readonly PlannedHook[]): Promise<Effect[]>;
}

type Finish = (objects: readonly PlannedObject[], prunes: readonly PlannedPrune[]) => Promise<FoundEffects>;

interface Asked {
  readonly known: EffectContext;
  /** What the cluster would not tell, with the type of effect that may be missed for it. */
  readonly unseen: readonly { readonly type: EffectType; readonly what: string }[];
}

/**
 * Starts the requests that the likely changes call for, so that they run beside the plan's dry-runs.
 * The function that it returns takes the real changes, asks what is left to ask, and gives their effects.
 */
export function startEffects(
  observed: readonly Observed[],
  likelyPrunes: readonly PlannedPrune[],
  { live }: Snapshot,
  context: Observing,
): Finish {
  const { request, options, session, input, waves } = context;
  if (request.withoutEffects) return async (objects) => ({ objects, effectsWith: async () => [] });
  const [lists, pods] = [new EffectLists(context), new PodDryRuns(session)];
  const fixed = {
    live,
    waves: waves.byKey,
    hooks: [
      ...input.hooks.map(({ stub }) => stub.object),
      ...input.lifecycleHooks.map(({ manifest }) => manifest),
    ],
  };
  const askAbout = (objects: readonly PlannedObject[], prunes: readonly PlannedPrune[]): Promise<Asked> =>
    ask(
      { ...fixed, objects, prunes, holdable: new Set(holdable(prunes, context).map(({ key }) => key)) },
      lists,
      options.dryRun === "client" ? undefined : pods,
      session.width,
    );

  let isFinishing = false;
  // The dry-runs leave first. A failure that matters comes up again, when the real changes call for the same request.
  nextTurn()
    .then(async () => {
      if (isFinishing) return;
      const writes = likelyWrites(observed, context);
      if (writes.length + likelyPrunes.length > 0) await askAbout(writes, likelyPrunes);
    })
    .catch(() => {});

  return async (given, prunes) => {
    isFinishing = true;
    const changes = prunes.length > 0 || given.some(isWrite);
    const first = changes ? await askAbout(given, prunes) : undefined;
    const objects = first && options.restartStale ? await withRestarts(first.known, context) : given;
    const last = objects.every((each, index) => each === given[index])
      ? first
      : await askAbout(objects, prunes);
    const effectsWith = async (started: readonly PlannedHook[]): Promise<Effect[]> => {
      const ofHooks = hookCreations(started);
      const asked = await Promise.all(
        ofHooks.map(async ({ objects: created, judged, beforePrunes }) => ({
          ...(await askAbout([...objects, ...created], beforePrunes ? [] : prunes)),
          only: judged,
        })),
      );
      const all = [...asked, ...(last ? [{ ...last, only: undefined }] : [])];
      const unseen = all.flatMap((each) => each.unseen).filter(({ type }) => options.failOn?.includes(type));
      for (const { type, what } of uniqueBy(unseen, (each) => stringifyJson(each)))
        session.warn(`--fail-on ${type} may miss an effect: ${what}`);
      const effects = all.flatMap(({ known, only }) => effectsIn(known, only));
      return uniqueBy(effects, (each) => stringifyJson(each)).map((each) => ({
        ...each,
        reason: session.hide(each.reason),
      }));
    };
    return { objects, effectsWith };
  };
}

/** Dry-runs the pods, and reads until no effect calls for more. */
async function ask(
  input: EffectInput,
  reader: EffectLists,
  pods: PodDryRuns | undefined,
  width: number,
): Promise<Asked> {
  const lists = new Set<Answers["lists"][number]>();
  const refusals = new Map<string, PodRefusal>();
  const admitted = new Map<string, KubeObject>();
  const unseen: Asked["unseen"][number][] = [];
  const asked = new Set<string>();
  const readAll = async (known: EffectContext): Promise<EffectContext> => {
    const reads = readsFor(known).filter(
      (read) => !asked.has(stringifyJson(read)) && asked.add(stringifyJson(read)),
    );
    if (reads.length === 0) return known;
    await mapPool(reads, width, async (read) => {
      const list = await reader.get(read);
      const where = read.namespace && ` in namespace ${read.namespace}`;
      if (list) lists.add(list);
      else unseen.push({ type: read.type, what: `${read.kind} cannot be listed${where}` });
    });
    return readAll(new EffectContext(input, { lists: [...lists], refusals, admitted }));
  };
  const planned = new EffectContext(input, { lists: [], refusals, admitted });
  const trials = podsToSend(planned);
  const [answers, known] = await Promise.all([pods?.answers(trials, planned), readAll(planned)]);
  for (const [key, refusal] of answers?.refusals ?? []) refusals.set(key, refusal);
  for (const [key, pod] of answers?.admitted ?? []) admitted.set(key, pod);
  const why = pods
    ? [...refusals.values()].find((each) => each.personal || isUnanswered(each))?.shown
    : trials.length > 0 && "the server was not asked";
  if (why) unseen.push({ type: "pod-refused", what: `a pod cannot be dry-run: ${why}` });
  return { known, unseen };
}

/** The plan's objects, with a new count in the pod template of each one that `restartStale` restarts. */
async function withRestarts(known: EffectContext, context: Observing): Promise<PlannedObject[]> {
  const { session, policy, options, problems } = context;
  const restarted = await problems.each(restartable(known), session.width, async (planned) => {
    const { key, manifest, verification, needs, live } = planned;
    const observed = unplanned({ ...planned, restarts: restartsOf(live) + 1 });
    const change =
      options.dryRun === "client" || verification.by === "later"
        ? predict(observed, policy, verification.by === "later" ? verification : { by: "none" })
        : await dryRunObject(session.client, policy, observed);
    // What a delete would take along has been looked into by now, so a restart may not turn into a recreate.
    if (change.action !== "update") return [key, planned] as const;
    // The record and the history get the manifest as the file has it.
    return [key, { ...change, manifest, needs, reason: "restarted for its new config" }] as const;
  });
  problems.throwIfAny();
  const byKey = new Map<string, PlannedObject>(restarted);
  return known.input.objects.map((each) => byKey.get(each.key) ?? each);
}
