import { ApiError, attempt, retryOnConflict } from "../../cluster/api-error.js";
import { addressOf, type DeleteOptions } from "../../cluster/client.js";
import { discover } from "../../cluster/discovery.js";
import { hasMarks } from "../../core/objects/marks.js";
import { groupKind, type KubeObject } from "../../core/objects/object.js";
import type { PlannedPrune } from "../../core/plan/change.js";
import { prunedNow } from "../../core/plan/select-prunes.js";
import { definedBy } from "../../core/rules/kinds.js";
import type { WatchedObject } from "../wait/watcher.js";
import type { Run } from "./run.js";
import { retryWhileSettling, whenAdmitted } from "./settling.js";

/** Deletes or untracks one object. One with finalizers is left for a later wait. */
export async function prune(run: Run, change: PlannedPrune): Promise<void> {
  const work = () => pruneWhereServed(run, change);
  const terminating = await (change.deferral ? whenAdmitted(run, change, work) : work());
  if (!terminating) return run.finish(change);
  run.begin(change);
  run.terminating.push({ ...terminating, change });
}

/** A 404 that names no object is about the API version, which this very run may have retired. */
async function pruneWhereServed(run: Run, change: PlannedPrune): Promise<WatchedObject | undefined> {
  const refusal = await attempt(pruneIfUnchanged(run, change));
  if (!(refusal instanceof ApiError)) return refusal;
  if (!refusal.unserved) throw refusal;
  const discovery = await discover(run.session.client);
  const defined = run.prepared.objects.flatMap(({ manifest }) => definedBy(manifest));
  const resource = [...defined, ...discovery.versions(change.resource)].find(
    (each) =>
      groupKind(each) === groupKind(change.resource) && each.apiVersion !== change.resource.apiVersion,
  );
  if (resource && !refusal.fromGateway)
    return retryWhileSettling(run, () => pruneIfUnchanged(run, { ...change, resource }));
  // The object is gone only if the API server says so: by no longer having its kind, or when asked for it.
  if (!discovery.preferred(change.resource) && !discovery.isUnavailable(change.resource.group))
    return undefined;
  if (refusal.fromGateway) throw refusal;
  const now = await run.writer.get(addressOf(change.resource, change.live));
  if (now?.metadata.uid === change.live.metadata.uid) throw refusal;
  return undefined;
}

/** Acts only on the version that was judged. A newer one is judged again. */
export function pruneIfUnchanged(run: Run, change: PlannedPrune): Promise<WatchedObject | undefined> {
  const { resource, action, patch } = change;
  const address = addressOf(resource, change.live);
  const { uid = "" } = change.live.metadata;
  const { policy, request } = run.prepared;
  return retryOnConflict<KubeObject | undefined, WatchedObject | undefined>(
    change.live,
    async (live) => {
      if (!live) return undefined;
      const { resourceVersion, deletionTimestamp } = live.metadata;
      if (action === "untrack") {
        const metadata = { ...patch?.metadata, uid, resourceVersion };
        if (patch) await run.send(change, (client) => client.mergePatch(address, { metadata }));
        return undefined;
      }
      const propagation = change.foreground ? "Foreground" : request.deletes?.propagation;
      const options: DeleteOptions = { ...request.deletes, propagation, uid, resourceVersion };
      const object = deletionTimestamp
        ? live
        : await run.send(change, (client) => client.delete(address, options));
      return object && { resource, object };
    },
    async (_, refusal) => {
      if (refusal.unserved) throw refusal;
      const live = await run.writer.get(address);
      if (live?.metadata.uid !== uid) return undefined;
      if (action === "untrack") return !policy.stack || hasMarks(live, policy.stack) ? live : undefined;
      if (!live.metadata.deletionTimestamp) run.checkApproved(change, prunedNow(change, live, run.prepared));
      return live;
    },
  );
}
