import { type Problem, problemOf, TrueupError } from "../../core/errors.js";
import { type KubeObject, keyOf, refOf } from "../../core/objects/object.js";
import { expires } from "../../core/rules/kinds.js";
import { withCustomRules } from "../../core/rules/readiness/custom.js";
import { healthOf } from "../../core/rules/readiness.js";
import { withoutSecrets } from "../problems.js";
import type { Judging } from "../wait/goals.js";
import { waitUntilGone, waitUntilReady } from "../wait/wait.js";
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

/** A prune is done once its object's finalizers have run. */
export async function untilPrunesGone(run: Run): Promise<void> {
  const terminating = run.terminating.splice(0);
  if (run.prepared.request.deletes?.wait !== false) await untilGone(run, terminating);
  for (const { change } of terminating) run.finish(change);
}

export async function reporting(
  run: Run,
  wait: (options: Parameters<typeof waitUntilGone>[2]) => Promise<void>,
): Promise<void> {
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
