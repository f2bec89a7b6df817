// `--logs`: what the pods of hooks print, and the last words of containers that crash.
import { setTimeout as sleep } from "node:timers/promises";
import { addressOf, type Client } from "../../cluster/client.js";
import { PODS } from "../../cluster/resources.js";
import { type Problem, TrueupError } from "../../core/errors.js";
import { hideInText } from "../../core/objects/hide-values.js";
import { describe, type KubeObject, keyOf, kindOf, refOf } from "../../core/objects/object.js";
import { sensitiveLinesOf } from "../../core/objects/sensitive-values.js";
import { crashedContainers, startedContainers } from "../../core/rules/readiness/pods.js";
import { withoutSecrets } from "../problems.js";
import { currentPods, ifReadable } from "../wait/diagnose.js";
import type { WatchedObject } from "../wait/watcher.js";
import type { Run } from "./run.js";

const POLL_MS = 500;
/** How long a log may go on after its hook has ended, or take to arrive after a failure. */
const DRAIN_MS = 3000;
const LAST_LINES = 20;
const MAX_CRASHING_OBJECTS = 5;

async function podsOf(client: Client, { resource, object }: WatchedObject): Promise<KubeObject[]> {
  const now = await ifReadable(client, client.get(addressOf(resource, object)));
  const current = now && now.metadata.uid === object.metadata.uid ? now : object;
  return kindOf(current) === "Pod" ? [current] : currentPods(client, current);
}

type Printer = (
  owner: WatchedObject,
  pod: KubeObject,
  container: string,
  query: Record<string, string>,
) => Promise<void>;

/** A log is a bonus, so a failure to read one is a warning. */
function printer(run: Run, client: Client): Printer {
  const { session, options, prepared, planned } = run;
  const objects = [...planned.values()].flatMap((each) =>
    [each.live ?? [], "manifest" in each ? each.manifest : []].flat(),
  );
  const lines = sensitiveLinesOf([...prepared.manifests, ...(prepared.hooks?.stored ?? [])], objects);
  return async (owner, pod, container, query) => {
    const about = planned.get(keyOf(refOf(owner.object)));
    const { namespace = "", name } = pod.metadata;
    try {
      for await (const text of client.log(addressOf(PODS, pod), { ...query, container })) {
        const hidden = hideInText(session.hide(text), lines);
        const line = about ? withoutSecrets(hidden, about) : hidden;
        options.onEvent?.({ type: "log", namespace, pod: name, container, line });
      }
    } catch (error) {
      if (client.signal?.aborted) return;
      if (!(error instanceof TrueupError)) throw error;
      session.warn(`the log of ${describe(refOf(pod))} could not be read: ${error.message}`);
    }
  };
}

function until({ session: { client } }: Run, signal: AbortSignal): Client {
  return client.with({ signal: client.signal ? AbortSignal.any([client.signal, signal]) : signal });
}

/** Follows the log of each container of the hooks' pods, from its start, for as long as `wait` takes. */
export async function whileStreaming(
  run: Run,
  hooks: readonly WatchedObject[],
  wait: () => Promise<void>,
): Promise<void> {
  if (!run.options.logs || hooks.length === 0) return wait();
  const [ended, drained] = [new AbortController(), new AbortController()];
  const client = until(run, drained.signal);
  const print = printer(run, client);
  const streams = new Map<string, Promise<void>>();
  const poll = async (): Promise<void> => {
    for (const hook of hooks)
      for (const pod of await podsOf(client, hook))
        for (const { name, restarts } of startedContainers(pod)) {
          const key = [pod.metadata.uid, name, restarts].join("/");
          if (!streams.has(key)) streams.set(key, print(hook, pod, name, { follow: "true" }));
        }
  };
  const follow = async (): Promise<void> => {
    while (!ended.signal.aborted) {
      await poll();
      await sleep(POLL_MS, undefined, { signal: ended.signal }).catch(() => {});
    }
    // A quick pod starts and ends between two polls.
    await poll();
    await Promise.all(streams.values());
  };
  const following = follow().catch((error) => (client.signal?.aborted ? undefined : Promise.reject(error)));
  following.catch(() => {});
  try {
    await wait();
  } finally {
    ended.abort();
    const timer = setTimeout(() => drained.abort(), DRAIN_MS);
    await following.finally(() => clearTimeout(timer));
  }
}

/** For each object that a wait gave up on, the last lines of the crashed containers of one pod. */
export async function showCrashes(run: Run, problems: readonly Problem[]): Promise<void> {
  const client = until(run, AbortSignal.timeout(DRAIN_MS));
  const print = printer(run, client);
  const owners = problems.flatMap(({ ref }) => (ref && run.lastSeen(keyOf(ref))) ?? []);
  try {
    for (const owner of owners.slice(0, MAX_CRASHING_OBJECTS)) {
      const pod = (await podsOf(client, owner)).find((each) => crashedContainers(each).length > 0);
      if (!pod) continue;
      for (const { name, previous } of crashedContainers(pod))
        await print(owner, pod, name, { tailLines: String(LAST_LINES), previous: String(previous) });
    }
  } catch (error) {
    if (!client.signal?.aborted) throw error;
  }
}
