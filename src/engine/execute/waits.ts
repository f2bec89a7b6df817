import { type Problem, problemOf, TrueupError } from "../../core/errors.js";
import { Graph } from "../../core/graph/graph.js";
import { listed } from "../../core/guards/guard.js";
import { describe, type KubeObject, keyOf, kindOf, refOf } from "../../core/objects/object.js";
import type { PlannedPrune } from "../../core/plan/change.js";
import { type HeldPrune, holdable, holdPrunes } from "../../core/plan/holds.js";
import { heldOf } from "../../core/plan/public-plan.js";
import { expires } from "../../core/rules/kinds.js";
import { withCustomRules } from "../../core/rules/readiness/custom.js";
import { healthOf } from "../../core/rules/readiness.js";
import { listUsers } from "../impact/users.js";
import { withoutSecrets } from "../problems.js";
import { podsAdopted } from "../wait/adoption.js";
import type { Judging } from "../wait/goals.js";
import { type WaitOptions, waitFor, waitUntilGone, waitUntilReady } from "../wait/wait.js";
import type { WatchedObject } from "../wait/watcher.js";
import { showCrashes } from "./logs.js";
import type { Run } from "./run.js";

function judgingIn({ prepared: { options, objects, outside }, planned }: Run): Judging {
  const others = [...outside.values()].map(({ resource, object }) => ({ resource, ref: refOf(object) }));
  return {
    ruleOf: withCustomRules(options.readiness, [...objects, ...others]),
    isRewritten(object) {
      const before = planned.get(keyOf(refOf(object)))?.live?.metadata;
      return before?.uid === object.metadata.uid && before?.generation !== object.metadata.generation;
    },
  };
}

/** Waits for the desired objects with these keys, or for those outside the input. */
export async function untilReady(
  run: Run,
  keys: readonly string[],
  betweenWaves: boolean,
  limitMs?: number,
): Promise<void> {
  const objects = keys.flatMap((key) => run.lastSeen(key) ?? []);
  const expiring = objects.map(({ object }) => object).filter(expires);
  const track = (isPending: (object: KubeObject) => boolean): void => {
    for (const object of expiring)
      run.unfinishedJobs[isPending(object) ? "add" : "delete"](keyOf(refOf(object)));
  };
  track((object) => healthOf(object).state !== "ready");
  await reporting(run, ({ timeoutMs, onProgress }) =>
    waitUntilReady(run.session.client, objects, {
      timeoutMs: limitMs ?? timeoutMs,
      betweenWaves,
      ...judgingIn(run),
      firstStatuses: run.firstStatuses,
      onProgress: (progress) => {
        const pending = new Set(progress.pending.map(({ ref }) => keyOf(ref)));
        track((object) => pending.has(keyOf(refOf(object))));
        onProgress?.(progress);
      },
    }),
  ).catch(async (error) => {
    if (run.options.logs && error instanceof TrueupError) await showCrashes(run, error.problems);
    throw error;
  });
  track(() => false);
}

export function untilGone(run: Run, objects: readonly WatchedObject[]): Promise<void> {
  return reporting(run, (options) => waitUntilGone(run.session.client, objects, options));
}

export function untilPodsAdopted(run: Run, set: WatchedObject): Promise<void> {
  return reporting(run, (options) =>
    waitFor(podsAdopted, run.session.client, [set], options, options.timeoutMs),
  );
}

/** A prune is done once its object's finalizers have run. */
export async function untilPrunesGone(run: Run): Promise<void> {
  const terminating = run.terminating.splice(0);
  if (run.prepared.request.deletes?.wait !== false) await untilGone(run, terminating);
  for (const { change } of terminating) run.finish(change);
}

export async function reporting(run: Run, wait: (options: WaitOptions) => Promise<void>): Promise<void> {
  // An object's conditions and events can quote its secret values.
  const redacted = (problem: Problem): Problem => {
    const { ref, reason } = problem;
    const about = ref && run.planned.get(keyOf(ref));
    return ref && reason && about ? problemOf(ref, withoutSecrets(reason, about)) : problem;
  };
  try {
    await wait({
      timeoutMs: run.timeoutMs,
      onProgress: ({ done, total, pending: [first] }) =>
        run.session.progress(
          "waiting",
          done,
          total,
          first && redacted(problemOf(first.ref, `(${first.reason})`)).message,
        ),
    });
  } catch (error) {
    throw error instanceof TrueupError ? new TrueupError(error.code, error.problems.map(redacted)) : error;
  }
}

/**
 * After a rollout, waits for the terminating pods that use what is to be pruned. Whatever has a user even then
 * is held after all.
 */
export async function untilUnused(run: Run, due: readonly PlannedPrune[]): Promise<void> {
  const { prepared, session } = run;
  const { objects, staying, discovery, request } = prepared;
  const targets = holdable(due, prepared);
  const found = await listUsers(targets, session, discovery);
  const graph = new Graph(targets.map(({ live }) => live));
  const resource = discovery.preferred({ group: "", kind: "Pod" });
  const holdsAmong = (others: readonly KubeObject[]): readonly HeldPrune[] =>
    holdPrunes(
      {
        objects,
        prunes: due,
        staying: [...staying, ...prepared.held.map(({ live }) => live)],
        surroundings: { ...found, objects: others, podsUnseen: false },
      },
      { ...prepared, request: { ...request, waits: undefined } },
    ).held;

  const leaving = new Set(
    found.objects.filter(
      (each) =>
        kindOf(each) === "Pod" &&
        each.metadata.deletionTimestamp &&
        graph.targets(each, "reference").length > 0,
    ),
  );
  let others = found.objects;
  if (resource && leaving.size > 0) {
    try {
      await untilGone(
        run,
        [...leaving].map((object) => ({ resource, object })),
      );
      others = others.filter((each) => !leaving.has(each));
    } catch (error) {
      if (!(error instanceof TrueupError) || error.code !== "not-ready") throw error;
      others = (await listUsers(targets, session, discovery)).objects;
    }
  }
  for (const held of holdsAmong(others)) {
    run.held.set(held.key, heldOf(held));
    const users = listed(held.users.map((user) => describe(refOf(user))));
    session.warn(`${describe(held.ref)} is held after all, because it is used by ${users}`);
  }
}
