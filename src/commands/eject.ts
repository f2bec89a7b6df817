import { discover } from "../cluster/discovery.js";
import type { Connection } from "../cluster/transport.js";
import { FROM_CLUSTER } from "../core/fields/owned-fields.js";
import { takeover } from "../core/guards/takeover.js";
import { stackText } from "../core/objects/marks.js";
import { keyOf, refOf } from "../core/objects/object.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Request } from "../core/plan/request.js";
import { lastRevisionId } from "../core/record/record.js";
import { KUBECTL_MANAGER } from "../core/rules/managers.js";
import type { PlanHooks } from "../engine/events.js";
import { type PreparedPlan, prepare } from "../engine/plan.js";
import { interruptible, Session } from "../engine/session.js";
import { checkParent, parentManifest, parentOf, widened } from "../inventory/applyset.js";
import { latestContent } from "../inventory/history.js";
import { existingRecord } from "./stacks.js";

interface EjectOptions extends Pick<PlanOptions, "stack" | "namespace" | "dryRun"> {
  /** The parent, as kubectl's `--applyset` takes it; the stack's name unless given. */
  readonly applySet?: string;
}

/** Plans handing a stack to `kubectl apply --applyset`: a parent is made, the members relabelled, the record removed. */
export async function planEject(
  connection: Connection,
  options: EjectOptions,
  hooks?: PlanHooks,
): Promise<PreparedPlan> {
  const session = new Session(connection, hooks);
  const request = await interruptible(hooks, requestOf(session, options, hooks));
  return prepare(connection, request, hooks, session.warnings);
}

async function requestOf(session: Session, options: EjectOptions, hooks: PlanHooks = {}): Promise<Request> {
  const { client } = session;
  const [record, discovery] = await Promise.all([
    existingRecord(session, options, hooks.lockTimeoutMs),
    discover(client),
  ]);
  const { stack } = record;
  const parent = parentOf(options.applySet ?? stack.name, stack.namespace, discovery);
  const [live, content] = await Promise.all([client.get(parent), latestContent(client, record)]);
  checkParent(parent, live);
  // kubectl gets stuck on a listed kind that is no longer served.
  const members = record.index.members.filter((entry) => discovery.preferred(entry));
  // kubectl removes what the annotation states and the file lacks, so it gets only what a file is known to have had.
  const fromFiles = (content?.manifests ?? []).filter(
    ({ source, redacted }) => !redacted && source.file !== FROM_CLUSTER.file,
  );
  return {
    manifests: [
      { object: parentManifest(parent, widened(live, discovery, members), live), source: FROM_CLUSTER },
    ],
    options: { stack: stackText(stack), mode: "merge", forceConflicts: true, dryRun: options.dryRun },
    storedMasks: content?.options.mask,
    inventory: { type: "stack" },
    leaving: {
      action: "untrack",
      reason: `handed to the ApplySet ${parent.name}`,
      applySetId: parent.id,
      manifests: new Map(fromFiles.map(({ object }) => [keyOf(refOf(object)), object])),
    },
    after: "delete-record",
    guards: new Map([[takeover, "warn"]]),
    // kubectl's server-side mode inherits the fields of whoever wrote the last-applied annotation.
    fields: {
      mode: "merge",
      manager: KUBECTL_MANAGER.clientSide,
      predecessors: [],
      atomicValues: "replace",
      sparesStackFields: true,
      writesOwnership: true,
    },
    basedOn: { revision: lastRevisionId(record) },
  };
}
