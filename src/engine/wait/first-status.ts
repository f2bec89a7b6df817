import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { CRDS } from "../../cluster/resources.js";
import { groupBy, mapPool } from "../../core/collections.js";
import { describe, type KubeObject, type Resource, refOf } from "../../core/objects/object.js";
import { isBuiltInGroup } from "../../core/rules/kinds.js";
import { hasWrittenStatus, promisesStatus } from "../../core/rules/readiness/first-status.js";
import { failed, type Health, progressing, ready } from "../../core/rules/readiness/health.js";
import { healthOf, type RuleOf, readinessRule } from "../../core/rules/readiness.js";
import type { Session } from "../session.js";
import type { Goal } from "./goals.js";
import type { WatchedObject } from "./watcher.js";

/** Many CRDs declare a status that nothing ever writes, so the wait for one is short and its end is no failure. */
const FIRST_STATUS_MS = 10_000;

const judge = (object: KubeObject): Health =>
  hasWrittenStatus(object) ? ready("has a status") : progressing("its controller has written no status yet");

export const firstStatus: Goal = {
  unmet: "is not ready",
  atStart: judge,
  present: async (_client, object) => judge(object),
  absent: async () => failed("it was deleted during the wait"),
};

/** Knows, for one run, which new custom resources still owe a first status. */
export class FirstStatuses {
  readonly #session: Session;
  readonly #isCreated: (object: KubeObject) => boolean;
  readonly #promises = new Map<string, Promise<boolean>>();
  readonly #missing = new Set<string | undefined>();

  /** `isCreated` says whether this run created the object. */
  constructor(session: Session, isCreated: (object: KubeObject) => boolean) {
    this.#session = session;
    this.#isCreated = isCreated;
  }

  /** Those of the objects that would pass for ready only because no controller has looked at them yet. */
  async owed(objects: readonly WatchedObject[], ruleOf: RuleOf = readinessRule): Promise<WatchedObject[]> {
    const { client, clock, width } = this.#session;
    const isNew = (object: KubeObject): boolean =>
      this.#isCreated(object) ||
      clock.now() - Date.parse(String(object.metadata.creationTimestamp)) < FIRST_STATUS_MS;
    const blank = objects.filter(
      ({ resource, object }) =>
        !isBuiltInGroup(resource.group) &&
        !hasWrittenStatus(object) &&
        !ruleOf(object).owesNoStatus &&
        healthOf(object, ruleOf).state === "ready" &&
        isNew(object),
    );
    const kinds = groupBy(blank, ({ resource }) => `${resource.apiVersion}/${resource.plural}`);
    const owed = await mapPool([...kinds], width, async ([key, group]) => {
      const promised = this.#promises.get(key) ?? isStatusPromised(client, group[0].resource);
      this.#promises.set(key, promised);
      return (await promised) ? group : [];
    });
    return owed.flat();
  }

  /** An object that an earlier wave has waited for in vain is only read once more. */
  timeFor(owed: readonly WatchedObject[]): number {
    return owed.every(({ object }) => this.#missing.has(object.metadata.uid)) ? 0 : FIRST_STATUS_MS;
  }

  reportMissing(object: KubeObject): void {
    this.#missing.add(object.metadata.uid);
    this.#session.warn(
      `${describe(refOf(object))} got no status within ${FIRST_STATUS_MS / 1000}s, and counts as ready. Is its controller running?`,
    );
  }
}

/** For a user who may not read the CRD, a status subresource in discovery is the only sign. */
async function isStatusPromised(client: Client, resource: Resource): Promise<boolean> {
  const name = `${resource.plural}.${resource.group}`;
  const crd = await attempt(client.get({ resource: CRDS, namespace: "", name }));
  if (crd instanceof ApiError) return resource.subresources.includes("status");
  return crd !== undefined && promisesStatus(crd, resource.apiVersion);
}
