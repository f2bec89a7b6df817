import { discover } from "../../cluster/discovery.js";
import type { Connection } from "../../cluster/transport.js";
import { inputError, TrueupError } from "../../core/errors.js";
import { identityOnly } from "../../core/fields/last-applied.js";
import { FROM_CLUSTER, manifestOf } from "../../core/fields/owned-fields.js";
import { empty } from "../../core/guards/empty.js";
import type { Guard, GuardSetting } from "../../core/guards/guard.js";
import { massDelete } from "../../core/guards/mass-delete.js";
import { takeover } from "../../core/guards/takeover.js";
import type { JsonObject } from "../../core/objects/json.js";
import { entriesOf } from "../../core/objects/managed-fields.js";
import { hasMarks, stackText } from "../../core/objects/marks.js";
import {
  describe,
  type KubeObject,
  keyOf,
  refOf,
  type StringMap,
  withMetadata,
} from "../../core/objects/object.js";
import { isWrite, type PlannedObject } from "../../core/plan/change.js";
import type { PlanOptions } from "../../core/plan/options.js";
import type { Request } from "../../core/plan/request.js";
import { classOf } from "../../core/rules/managers.js";
import { otherToolOn } from "../../core/rules/markers.js";
import type { PlanHooks } from "../../engine/events.js";
import { type PreparedPlan, prepare } from "../../engine/plan.js";
import { interruptible, requiredStack, Session } from "../../engine/session.js";
import { readRecord } from "../../inventory/stack-record.js";
import { SYNC } from "../sync.js";
import { type AdoptSource, findDeployed } from "./sources.js";

interface AdoptOptions extends Pick<PlanOptions, "stack" | "allow" | "dryRun"> {
  readonly from: AdoptSource;
  /** Where the old deployment is; the stack's namespace unless given. */
  readonly namespace?: string;
}

/** Plans taking a live deployment into a stack as it stands, and then retiring the old tool's record of it. */
export async function planAdopt(
  connection: Connection,
  options: AdoptOptions,
  hooks?: PlanHooks,
): Promise<PreparedPlan> {
  const session = new Session(connection, hooks);
  const request = await interruptible(hooks, requestOf(session, options));
  const prepared = await prepare(connection, request, hooks, session.warnings);
  const disturbed = prepared.objects.flatMap(disturbance);
  if (disturbed.length > 0) throw new TrueupError("stale", disturbed);
  return prepared;
}

async function requestOf(
  session: Session,
  { from, allow, dryRun, ...where }: AdoptOptions,
): Promise<Request> {
  const { client } = session;
  const stack = requiredStack(client.connection, where);
  const [discovery, record] = await Promise.all([discover(client), readRecord(client, stack)]);
  const namespace = where.namespace ?? stack.namespace;
  const { name, objects, toolAnnotations, retired } = await findDeployed(from, {
    session,
    discovery,
    namespace,
  });

  const recorded = new Set(record.index.members.map(keyOf));
  const outside = objects.filter(
    ({ key, live }) => !live.metadata.deletionTimestamp && !(recorded.has(key) && hasMarks(live, stack)),
  );
  for (const { live } of outside.filter((each) => !each.appliers && !isClustersOwn(each.live))) {
    const message = `${describe(refOf(live))} is not adopted: no deployment tool wrote it, so it may be a controller's copy`;
    session.warn(message);
  }
  const taken = outside.flatMap(({ appliers, ...each }) => (appliers ? { ...each, appliers } : []));
  // With a record, this may be the second go at a run that stopped before the old parent was retired.
  if (taken.length === 0 && !record.secret) throw inputError(`${name} has no objects to adopt`);

  // Naming the source is consent to take over from it, and from nobody else.
  const consented = taken.filter(({ live }) => {
    const manifest = withMetadata(identityOnly(live), { annotations: toolAnnotations });
    return toolAnnotations && !otherToolOn(live, { stack, manager: "", manifest });
  });
  return {
    ...SYNC,
    options: { stack: stackText(stack), mode: "merge", prune: false, dryRun, allow },
    guards: new Map<Guard, GuardSetting>([
      [takeover, { except: new Set(consented.map(({ key }) => key)) }],
      // The only deletes are of the old tool's records, however many revisions those are.
      [massDelete, "off"],
      [empty, "off"],
    ]),
    manifests: taken.map(({ live, resource, appliers, labels }) => ({
      object: withLabels(manifestOf(live, resource, appliers), labels),
      source: FROM_CLUSTER,
    })),
    retired,
  };
}

function withLabels(object: KubeObject, labels: JsonObject | undefined): KubeObject {
  // A manifest's labels may hold nulls, unlike a live object's.
  return labels
    ? withMetadata(object, { labels: { ...object.metadata.labels, ...labels } as StringMap })
    : object;
}

/** Pods, ReplicaSets and Endpoints carry a deployment's labels as a matter of course. */
function isClustersOwn(live: KubeObject): boolean {
  return (
    Boolean(live.metadata.ownerReferences?.length) ||
    entriesOf(live).every((entry) => classOf(entry) === "controller")
  );
}

/** Adoption changes marks only. Anything more, as from an edit meanwhile or a webhook, could restart pods. */
function disturbance(change: PlannedObject): { message: string } | [] {
  if (!isWrite(change)) return [];
  const paths = change.fields.filter(({ segments }) => segments[0] !== "metadata").map(({ path }) => path);
  if (change.action === "update" && paths.length === 0) return [];
  const what = change.action === "update" ? `change ${paths.join(", ")}` : `${change.action} it`;
  return {
    message: `${describe(change.ref)}: adopting it would ${what}. Try again, or bring it in with merge and its file.`,
  };
}
