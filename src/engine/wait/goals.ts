import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../cluster/client.js";
import { STORAGE_CLASSES } from "../../cluster/resources.js";
import type { KubeObject } from "../../core/objects/object.js";
import { failed, type Health, progressing, ready, wordsOf } from "../../core/rules/readiness/health.js";
import { healthDuring, type RuleOf, readinessRule, whyLingering } from "../../core/rules/readiness.js";
import { diagnose, eventsOf, ifReadable } from "./diagnose.js";
import { whatHolds } from "./lingering.js";
import { lastState, type WatchedObject, within } from "./watcher.js";

/** What a wait is for. The state `ready` means that an object has got there. */
export interface Goal {
  /** How to say that an object has not got there. */
  readonly unmet: string;
  /** Judges an object as it was given, with no request. */
  atStart(object: KubeObject): Health;
  present(client: Client, object: KubeObject, start: KubeObject): Promise<Health>;
  /** `last` holds the object as it was last seen. */
  absent(client: Client, last: WatchedObject): Promise<Health>;
  explain?(client: Client, object: KubeObject, known: string): Promise<string[]>;
}

/** Both a class's binding mode, and the reason of the event that a claim of that class gets. */
const ON_FIRST_USE = "WaitForFirstConsumer";
const REPLAY_MS = 2000;
/** Controllers send events in the background, so one can arrive after the change that it reports. */
const EVENT_LAG_MS = 500;

export const gone: Goal = {
  unmet: "is not gone",
  atStart: (object) => progressing(whyLingering(object)),
  present: async (_client, object) => progressing(whyLingering(object)),
  absent: async () => ready("gone"),
  explain: whatHolds,
};

export interface Judging {
  /** Later objects are not written yet, so nothing that needs one of them is waited for. */
  readonly betweenWaves?: boolean;
  /** The built-in rules unless given. */
  readonly ruleOf?: RuleOf;
  /** Whether this run has changed the object's spec, so that its status may be left over. */
  readonly isRewritten?: (object: KubeObject) => boolean;
}

export function readiness({ betweenWaves, ruleOf = readinessRule, isRewritten }: Judging): Goal {
  const judge = (object: KubeObject, start: KubeObject): Health =>
    healthDuring(object, { start, betweenWaves, ruleOf, rewritten: isRewritten?.(start) });
  const classes = new Map<string, KubeObject | undefined>();

  async function bindsOnFirstUse(client: Client, object: KubeObject): Promise<boolean> {
    const name = ruleOf(object).bindingClass?.(object);
    if (!name) return false;
    const address = { resource: STORAGE_CLASSES, namespace: "", name };
    const storageClass = classes.get(name) ?? (await ifReadable(client, client.get(address)));
    classes.set(name, storageClass);
    if (storageClass) return storageClass.volumeBindingMode === ON_FIRST_USE;
    return (await eventsOf(client, object)).at(-1)?.reason === ON_FIRST_USE;
  }

  return {
    unmet: "is not ready",
    atStart: (object) => judge(object, object),
    async present(client, object, start) {
      const health = judge(object, start);
      const idle = health.state === "progressing" && (await bindsOnFirstUse(client, object));
      return idle ? ready("binds when a pod first uses it") : health;
    },
    absent: outcomeOfVanished,
    explain: diagnose,
  };
}

/** A TTL removes a failed Job just as it does a complete one, so success needs proof. */
async function outcomeOfVanished(client: Client, last: WatchedObject): Promise<Health> {
  const rule = readinessRule(last.object);
  const deleted = failed("it was deleted during the wait");
  const proof = rule.successEvent?.(last.object);
  if (!proof) return deleted;
  const final = await within(client, REPLAY_MS, (scoped) => ifReadable(scoped, lastState(scoped, last)));
  if (final) return rule.outcome?.(final) ?? deleted;
  await sleep(EVENT_LAG_MS, undefined, { signal: client.signal });
  const events = await eventsOf(client, last.object);
  if (events.some((event) => event.reason === proof)) return ready("completed");
  const warning = events.findLast((event) => event.type === "Warning");
  const advice = "it was removed before its result could be read; raise its ttlSecondsAfterFinished";
  return failed(warning ? `it was removed after ${wordsOf(warning)}` : advice);
}
