import { discover } from "../cluster/discovery.js";
import type { Connection } from "../cluster/transport.js";
import { FROM_CLUSTER } from "../core/fields/applied-fields.js";
import { ruleMatcher } from "../core/fields/field-rules.js";
import { handoverPatch } from "../core/fields/handover.js";
import { identityOnly } from "../core/fields/last-applied.js";
import { scopeOf } from "../core/objects/applyset.js";
import { stackText } from "../core/objects/marks.js";
import { type KubeObject, keyOf, refOf } from "../core/objects/object.js";
import { secretsOf } from "../core/objects/secrecy.js";
import { deletedBy, type PlannedPrune } from "../core/plan/change.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Plan } from "../core/plan/plan.js";
import type { Request } from "../core/plan/request.js";
import { sparingOwners } from "../core/plan/select-prunes.js";
import { isContainer, mayOwnAnyKind } from "../core/rules/kinds.js";
import { KUBECTL_MANAGER } from "../core/rules/kubectl.js";
import { DEFAULT_MANAGER } from "../core/rules/managers.js";
import type { PlanHooks } from "../engine/events.js";
import { findImpact } from "../engine/impact/impact.js";
import type { Sweeping } from "../engine/observe/observe.js";
import { prepare } from "../engine/plan.js";
import { interruptible, Session } from "../engine/session.js";
import { checkParent, type Parent, parentManifest, parentOf, widened } from "../inventory/applyset.js";
import { latestContent } from "../inventory/history.js";
import type { StackRecord } from "../inventory/stack-record.js";
import { existingRecord } from "./stacks.js";
import { issue } from "./sync.js";

export interface EjectOptions extends Pick<PlanOptions, "stack" | "namespace" | "dryRun"> {
  /** The parent, as kubectl's `--applyset` takes it; the stack's name unless given. */
  readonly applySet?: string;
}

/** Plans handing a stack to `kubectl apply --applyset`: a parent is made, the members relabelled, the record removed. */
export async function planEject(
  connection: Connection,
  options: EjectOptions,
  hooks?: PlanHooks,
): Promise<Plan> {
  const session = new Session(connection, hooks);
  const [{ stack }, discovery] = await interruptible(
    hooks,
    Promise.all([existingRecord(session, options), discover(session.client)]),
  );
  const parent = parentOf(options.applySet ?? stack.name, stack.namespace, discovery);
  const request: Request = {
    purpose: { kind: "delete" },
    options: { stack: stackText(stack), mode: "merge", forceConflicts: true, dryRun: options.dryRun },
    manifests: [{ object: parentManifest(parent, scopeOf([])), source: FROM_CLUSTER }],
    // kubectl's server-side mode inherits the fields of whoever wrote the last-applied annotation.
    kubectl: { side: "server-side", manager: KUBECTL_MANAGER.clientSide, deletion: {}, waits: false },
    restate(observed, { entries }) {
      const { live } = observed;
      checkParent(parent, live);
      // kubectl gets stuck on a listed kind that is no longer served.
      const members = [...entries.values()].filter((entry) => discovery.preferred(entry));
      return {
        ...observed,
        manifest: parentManifest(parent, widened(live, discovery, members), live),
        nonMember: true,
      };
    },
    sweep: (context) => handOver(parent, context),
  };
  return issue(await prepare(connection, request, hooks, session.warnings));
}

/** What `delete` would spare gets no label either, since kubectl would not spare it. */
async function handOver(
  parent: Parent,
  { prunes, record, session, discovery, policy }: Sweeping,
): Promise<PlannedPrune[]> {
  const deleted = prunes.flatMap((step) => deletedBy(step) ?? []);
  const [statedFor, { kept }] = await Promise.all([
    statements(session, record),
    findImpact(
      deleted.filter((each) => isContainer(each) || mayOwnAnyKind(each)),
      { client: session.client, discovery, stack: policy.stack, deleted },
    ),
  ]);
  return sparingOwners(prunes, [], policy, kept).map((step) => {
    const joins = step.action === "delete";
    if (!joins && !step.patch) return step;
    return {
      ...step,
      action: "untrack",
      reason: joins ? `handed to the ApplySet ${parent.name}` : `left out of the ApplySet: ${step.reason}`,
      patch: handoverPatch(step.live, statedFor(step), joins ? parent.id : null, DEFAULT_MANAGER),
    };
  });
}

/** kubectl removes what the annotation states and the file lacks, so it gets only what a file is known to have had. */
async function statements(
  session: Session,
  record: StackRecord | undefined,
): Promise<(step: PlannedPrune) => KubeObject> {
  const content = record && (await latestContent(session.client, record));
  const masked = ruleMatcher(content?.options.mask);
  const fromFiles = (content?.manifests ?? []).filter(
    ({ source, redacted }) => !redacted && source.file !== FROM_CLUSTER.file,
  );
  const byKey = new Map(fromFiles.map(({ object }) => [keyOf(refOf(object)), object]));
  return ({ live, resource }) => {
    const stated = byKey.get(keyOf(refOf(live)));
    // History cannot say whether a key came from `data` or `stringData`, and a wrong guess has kubectl empty the Secret.
    return stated && secretsOf([stated, live], masked(refOf(live), resource)).length === 0
      ? stated
      : identityOnly(live);
  };
}
