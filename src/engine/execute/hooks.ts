import { retryOnConflict, unless } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { discover } from "../../cluster/discovery.js";
import { TrueupError } from "../../core/errors.js";
import { cascade } from "../../core/guards/cascade.js";
import { dataLoss } from "../../core/guards/data-loss.js";
import { isOurHook, type PlannedHook } from "../../core/hooks/planned.js";
import { eventName, HELM_HOOK } from "../../core/objects/lifecycle-hooks.js";
import { MEMBER, PART_OF } from "../../core/objects/marks.js";
import { describe, type KubeObject, keyOf, kindOf, refOf } from "../../core/objects/object.js";
import { staleProblem } from "../../core/plan/approve.js";
import type { PlannedPrune, PlannedWrite } from "../../core/plan/change.js";
import type { HookPhase } from "../../core/plan/phase.js";
import { completionOf, runsToCompletion } from "../../core/rules/hooks.js";
import { definesKind, isContainer } from "../../core/rules/kinds.js";
import { keepMarker } from "../../core/rules/markers.js";
import { withCustomRules } from "../../core/rules/readiness/custom.js";
import { isBackendDown } from "../../core/rules/refusals.js";
import { mayOwnClaims } from "../../core/rules/storage.js";
import { findImpact } from "../impact/impact.js";
import { send } from "../send.js";
import { type Goal, readiness } from "../wait/goals.js";
import { waitFor } from "../wait/wait.js";
import { whileStreaming } from "./logs.js";
import type { Run } from "./run.js";
import { explained, retryWhile, retryWhileSettling } from "./settling.js";
import { reporting, untilGone } from "./waits.js";

/** The hook's change under the key of the hook's own result. */
const keyedChange = ({ id, change }: PlannedHook): PlannedWrite => ({ ...change, key: id });

/** Creates the hooks' objects in order, and waits until all have finished. */
export async function runHooks(run: Run, hooks: readonly PlannedHook[]): Promise<void> {
  const [first] = hooks;
  try {
    for (const hook of hooks)
      await run.each([keyedChange(hook)], () =>
        start(run, hook).catch((error) => explained(run, hook.change, error)),
      );
    await untilFinished(run, hooks);
  } catch (error) {
    if (!first || !(error instanceof TrueupError) || !["not-ready", "server"].includes(error.code))
      throw error;
    const label = `${eventName(first.stated.annotation, first.event)} hook`;
    throw new TrueupError(
      error.code,
      error.problems.map((each) => ({ ...each, message: `${label} ${each.message}` })),
    );
  }
}

async function start(run: Run, hook: PlannedHook): Promise<void> {
  const { id, change, replaces } = hook;
  const { resource, manifest, ref } = change;
  const planned = keyedChange(hook);
  const read = (): Promise<KubeObject | undefined> => run.writer.get(addressOf(resource, manifest));
  const known = new Set([change.live, ...run.hookObjects.values()].map((each) => each?.metadata.uid));
  const stale = (why: string): TrueupError => new TrueupError("stale", [staleProblem(ref, why)]);
  const isOurs = (live: KubeObject): boolean => isOurHook(live, manifest, run.prepared.policy);
  let sent = false;
  run.progress("writing");
  const object = await retryOnConflict(
    await read(),
    async (found) => {
      const isKnown = !found || known.has(found.metadata.uid);
      // The answer to our own create may have been lost.
      if (!isKnown && sent && isOurs(found)) return found;
      if (!isKnown) throw stale("an object of its name has appeared");
      if (found && !isOurs(found) && !(change.live && !isOurs(change.live)))
        throw stale("it is no longer ours");
      const goes = found && (replaces || found.metadata.deletionTimestamp);
      if (goes && keepMarker(found) && !keepMarker(manifest)) throw stale("it is marked to be kept");
      if (goes) await remove(run, planned, found);
      sent = true;
      const write = { method: "apply", body: change.write.applied } as const;
      const work = () =>
        run.send(planned, (client) => send(client, resource, write, goes ? undefined : found));
      return retryWhileSettling(run, work, true);
    },
    async (before, refusal) => {
      if (refusal.status === 404 && !before) throw refusal;
      return read();
    },
  );
  run.begin(planned);
  run.hookObjects.set(id, object);
}

/** A Job goes after its pods, so that an earlier run of a hook never overlaps the next. */
async function remove(run: Run, change: PlannedWrite, live: KubeObject): Promise<void> {
  const { uid = "", resourceVersion, deletionTimestamp } = live.metadata;
  const propagation = kindOf(live) === "Job.batch" ? "Foreground" : "Background";
  const lingering = deletionTimestamp
    ? live
    : await retryWhile(
        (refusal) => (isBackendDown(refusal) && run.results.size > 0 ? run.timeoutMs : 0),
        () =>
          run.send(change, (client) =>
            client.delete(addressOf(change.resource, live), { uid, resourceVersion, propagation }),
          ),
        run.options.signal,
      );
  run.begin(change);
  if (lingering) await untilGone(run, [{ resource: change.resource, object: lingering }]);
}

function completion(run: Run): Goal {
  const hooks = run.prepared.hooks?.started.map(({ change }) => change) ?? [];
  const ready = readiness({
    betweenWaves: true,
    ruleOf: withCustomRules(run.prepared.options.readiness, hooks),
  });
  return {
    ...ready,
    unmet: "has not finished",
    atStart: (object) => completionOf(object, ready.atStart(object)),
    present: async (client, object, start) =>
      completionOf(object, await ready.present(client, object, start)),
  };
}

/** Helm waits only for Jobs and Pods. Argo CD waits until any hook is healthy. */
async function untilFinished(run: Run, hooks: readonly PlannedHook[]): Promise<void> {
  const awaited = hooks.flatMap(({ id, stated, change: { resource } }) => {
    const object = run.hookObjects.get(id);
    const waits =
      object && (stated.annotation !== HELM_HOOK || runsToCompletion(object) || definesKind(object));
    return waits ? { resource, object } : [];
  });
  let pending = new Set<string>();
  const settle = (): void => {
    for (const { id, change } of hooks) if (!pending.has(change.key)) run.results.set(id, { state: "done" });
  };
  await whileStreaming(run, awaited, () =>
    reporting(run, ({ timeoutMs, onProgress }) => {
      const track: typeof onProgress = (progress) => {
        pending = new Set(progress.pending.map(({ ref }) => keyOf(ref)));
        settle();
        onProgress?.(progress);
      };
      return waitFor(
        completion(run),
        run.session.client,
        awaited,
        { timeoutMs, onProgress: track },
        timeoutMs,
      );
    }),
  );
  pending.clear();
  settle();
}

/** Only an object that this run wrote is deleted, and only while it is ours and has no keep marker. */
export async function deleteHooks(
  run: Run,
  { hooks, state }: Extract<HookPhase, { op: "delete-hooks" }>,
): Promise<void> {
  for (const hook of hooks) {
    const { id, change } = hook;
    const made = run.hookObjects.get(id);
    if (!made || (state && run.results.get(id)?.state !== state)) continue;
    const read = (): Promise<KubeObject | undefined> => run.writer.get(addressOf(change.resource, made));
    const planned = keyedChange(hook);
    await run.each([planned], async () =>
      retryOnConflict(
        await read(),
        async (live) => {
          if (!live || live.metadata.uid !== made.metadata.uid || keepMarker(live)) return;
          if (isOurHook(live, change.manifest, run.prepared.policy)) await remove(run, planned, live);
        },
        read,
      ),
    );
  }
}

/**
 * At the end of a stack's delete, the objects that its delete hooks have made go too. A hook may fill a new claim or
 * Namespace with a last backup. No plan has judged that, so no `--allow` covers it.
 */
export async function clearHooks(run: Run, hooks: readonly PlannedHook[]): Promise<void> {
  for (const hook of hooks) {
    const { id, change } = hook;
    const made = run.hookObjects.get(id);
    const isNew = made?.metadata.uid !== change.live?.metadata.uid;
    // A Namespace or CRD from before the run is one of the plan's prunes, or was never ours.
    if (!made || (isContainer(made) && !isNew)) continue;
    const reason = isNew ? await whyProtected(run, change, made) : undefined;
    if (!reason) await deleteHooks(run, { op: "delete-hooks", hooks: [hook] });
    else if (await untrack(run, change, made))
      run.session.warn(`the hook ${describe(change.ref)} stays: ${reason}`);
  }
}

async function whyProtected(run: Run, change: PlannedWrite, live: KubeObject): Promise<string | undefined> {
  if (runsToCompletion(live) || !mayOwnClaims(live)) return undefined;
  const { guardContext, policy } = run.prepared;
  const { client } = run.session;
  const discovery = isContainer(live) ? await discover(client) : run.prepared.discovery;
  const { impact, kept } = await findImpact([live], {
    client,
    discovery,
    stack: policy.stack,
    deleted: [live],
  });
  const [survivor] = kept.get(live.metadata.uid ?? "") ?? [];
  if (survivor) return `${describe(refOf(survivor))} would go with it`;
  const removal: PlannedPrune = { ...change, action: "delete", live, reason: "" };
  const context = { ...guardContext, impact };
  return dataLoss.check(removal, context) || cascade.check(removal, context) || undefined;
}

/** Resolves to whether the object is still there. */
async function untrack(run: Run, { resource }: PlannedWrite, made: KubeObject): Promise<boolean> {
  const metadata = { uid: made.metadata.uid, labels: { [PART_OF]: null }, annotations: { [MEMBER]: null } };
  return (
    (await unless([404, 409, 422], run.writer.mergePatch(addressOf(resource, made), { metadata }))) !==
    undefined
  );
}
