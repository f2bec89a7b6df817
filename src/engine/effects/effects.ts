import { mapPool } from "../../core/collections.js";
import { type Answers, EffectContext, type EffectInput } from "../../core/effects/context.js";
import { effectsIn, readsFor } from "../../core/effects/effects.js";
import { likelyPlan } from "../../core/effects/likely.js";
import { isUnanswered } from "../../core/effects/pod-refused.js";
import { trialPods } from "../../core/effects/pods.js";
import { restartable } from "../../core/effects/stale-config.js";
import { stringifyJson } from "../../core/objects/json.js";
import { isWrite, type Observed, type PlannedObject, type PlannedPrune } from "../../core/plan/change.js";
import type { Effect, EffectType } from "../../core/plan/plan.js";
import type { Snapshot } from "../../core/plan/snapshot.js";
import type { Observing } from "../observe/observe.js";
import { EffectLists } from "./lists.js";
import { PodDryRuns } from "./pods.js";
import { withRestarts } from "./restarts.js";

export interface FoundEffects {
  /** The plan's objects, with the restarts that `restartStale` adds. */
  readonly objects: readonly PlannedObject[];
  readonly effects: readonly Effect[];
}

type Finish = (objects: readonly PlannedObject[], prunes: readonly PlannedPrune[]) => Promise<FoundEffects>;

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
  if (context.request.withoutEffects) return async (objects) => ({ objects, effects: [] });
  const questions = { reader: new EffectLists(context), pods: new PodDryRuns(context.session) };
  const hooks = context.input.hooks.map(({ stub }) => stub.object);
  const inputOf = (
    objects: readonly PlannedObject[],
    prunes: readonly PlannedPrune[],
  ): EffectInput | undefined =>
    objects.some(isWrite) || prunes.length > 0
      ? { objects, prunes, live, waves: context.waves.byKey, hooks }
      : undefined;
  const early = (async () => {
    const input = inputOf(likelyPlan(observed, context), likelyPrunes);
    if (input) await ask(input, questions, context);
  })();
  // A failure that matters comes up again, when the real changes call for the same request.
  early.catch(() => {});

  return async (objects, prunes) => {
    const input = inputOf(objects, prunes);
    if (!input) return { objects, effects: [] };
    let { known, unseen } = await ask(input, questions, context);
    if (context.options.restartStale && restartable(known).length > 0)
      ({ known, unseen } = await ask(
        { ...input, objects: await withRestarts(known, context) },
        questions,
        context,
      ));
    for (const { type, what } of unseen) {
      if (context.options.failOn?.includes(type))
        context.session.warn({ message: `--fail-on ${type} may miss an effect: ${what}` });
    }
    const effects = effectsIn(known).map((effect) => ({
      ...effect,
      reason: context.session.hide(effect.reason),
    }));
    return { objects: known.input.objects, effects };
  };
}

/** Reads until no effect calls for more. */
async function ask(
  input: EffectInput,
  { reader, pods }: { reader: EffectLists; pods: PodDryRuns },
  { session, options }: Observing,
): Promise<{ known: EffectContext; unseen: { type: EffectType; what: string }[] }> {
  const lists: Answers["lists"][number][] = [];
  const unseen: { type: EffectType; what: string }[] = [];
  const asked = new Set<string>();
  const planned = new EffectContext(input, { lists, refusals: new Map() });
  const readAll = async (known: EffectContext): Promise<void> => {
    // Whole objects come first, since they answer for their metadata too.
    const reads = [...new Map(readsFor(known).map((read) => [stringifyJson(read), read]))]
      .filter(([key]) => !asked.has(key) && asked.add(key))
      .map(([, read]) => read)
      .sort((a, b) => Number(Boolean(a.metadataOnly)) - Number(Boolean(b.metadataOnly)));
    if (reads.length === 0) return;
    await mapPool(reads, session.width, async (read) => {
      const list = await reader.get(read);
      const where = read.namespace && ` in namespace ${read.namespace}`;
      if (!list) unseen.push({ type: read.type, what: `${read.kind} cannot be listed${where}` });
      else if (!lists.includes(list)) lists.push(list);
    });
    await readAll(new EffectContext(input, { lists, refusals: new Map() }));
  };
  const trials = trialPods(planned);
  const [refusals] = await Promise.all([
    pods.refusals(options.dryRun === "client" ? [] : trials, planned),
    readAll(planned),
  ]);
  const unanswered = [...refusals.values()].find(isUnanswered)?.shown;
  if (unanswered) unseen.push({ type: "pod-refused", what: `a pod cannot be dry-run: ${unanswered}` });
  if (trials.length > 0 && options.dryRun === "client")
    unseen.push({ type: "pod-refused", what: "the server was not asked" });
  return { known: new EffectContext(input, { lists, refusals }), unseen };
}
