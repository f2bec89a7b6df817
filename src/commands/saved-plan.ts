import { Client } from "../cluster/client.js";
import { namespaceUid } from "../cluster/identity.js";
import type { Connection } from "../cluster/transport.js";
import { groupBy } from "../core/collections.js";
import { inputError, type Problem, TrueupError } from "../core/errors.js";
import { rulesInForce } from "../core/fields/field-rules.js";
import { hookRef } from "../core/hooks/stated.js";
import { restoreHidden } from "../core/objects/hide-values.js";
import { equal } from "../core/objects/json.js";
import { lifecycleHookOf, withHookAnnotations } from "../core/objects/lifecycle-hooks.js";
import { normalize } from "../core/objects/normalize.js";
import {
  chartsOf,
  describe,
  groupOf,
  type KubeObject,
  keyOf,
  type Manifest,
  RENDERED,
  refOf,
  withMetadata,
} from "../core/objects/object.js";
import { SENSITIVE, secretsOf, withhold } from "../core/objects/secrecy.js";
import { statedValues } from "../core/objects/sensitive-values.js";
import { planDifferences } from "../core/plan/approve.js";
import { withLive } from "../core/plan/change.js";
import { withoutSecretValues } from "../core/record/content.js";
import { lastRevisionId } from "../core/record/record.js";
import type { PlanHooks } from "../engine/events.js";
import { readStack } from "../engine/observe/read-stack.js";
import { ObjectReader } from "../engine/observe/reader.js";
import { type PreparedPlan, prepare } from "../engine/plan.js";
import { interruptible, Session, stackOf } from "../engine/session.js";
import { hasSourceOf } from "../manifests/source.js";
import { type ClusterIdentity, formatFor, type Origin, planFileText, type SavedPlan } from "./plan-file.js";
import { SYNC } from "./sync.js";

async function clusterIdentity(connection: Connection, namespace: string): Promise<ClusterIdentity> {
  const client = new Client(connection);
  const [clusterUid, homeUid] = await Promise.all(
    ["kube-system", namespace].map((name) => namespaceUid(client, name)),
  );
  return { server: connection.server, namespace, clusterUid, namespaceUid: homeUid };
}

/**
 * The planning job and the running job may differ in their rights and in their route to the server, so the best proof
 * that both have decides.
 */
function isSameCluster(a: ClusterIdentity, b: ClusterIdentity): boolean {
  const proof = (["clusterUid", "namespaceUid"] as const).find((key) => a[key] && b[key]) ?? "server";
  return a[proof] === b[proof];
}

/** Only the live object may say that its values are secret. One that cannot be read is taken to say so. */
async function unselectedObjects({
  connection,
  input,
}: PreparedPlan): Promise<[string, KubeObject | undefined][]> {
  const found = await new ObjectReader(new Client(connection), undefined).find(input.unselected);
  return input.unselected.map(({ key, manifest }) => {
    const live = found.get(key);
    return [
      key,
      live instanceof Error ? withMetadata(manifest, { annotations: { [SENSITIVE]: "true" } }) : live,
    ];
  });
}

/** The text of a file from which `run` carries out this plan. It holds no secret value. */
export async function savePlan(prepared: PreparedPlan, origin: Origin): Promise<string> {
  const { connection, request, plan, record, input, objects } = prepared;
  if (request.options.dryRun === "client")
    throw inputError("a plan that the server has not checked cannot be saved");
  const others = await unselectedObjects(prepared);
  const lives = new Map([...objects.map(({ key, live }) => [key, live] as const), ...others]);
  const namespace = request.options.namespace ?? record?.stack.namespace ?? connection.namespace;
  const saved = {
    plan: { ...plan, hooks: prepared.hooks && plan.hooks },
    binding: await clusterIdentity(connection, namespace),
    revision: record && lastRevisionId(record),
    origin,
    options: {
      ...request.options,
      stack: plan.stack ?? undefined,
      mode: plan.mode,
      namespace: undefined,
      // The Namespace that it added is among the manifests.
      createNamespace: undefined,
      dryRun: undefined,
      retry: undefined,
      rollbackOnFailure: request.options.rollbackOnFailure || undefined,
      // An empty list is a key of version 2, which is needed only to make the stack forget its rules.
      readiness: prepared.options.readiness ?? (record?.index.readiness && []),
    },
    manifests: [
      ...[...input.desired, ...input.unselected].map((desired) =>
        withoutSecretValues(withLive(desired, lives.get(desired.key)), prepared.sensitiveValues),
      ),
      ...input.lifecycleHooks.map((hook) => {
        const live = prepared.hooks?.started.find(({ stated }) => stated === hook)?.change.live;
        const sensitive = secretsOf([hook.manifest, live], hook.masked);
        return withoutSecretValues({ ...hook, sensitive }, prepared.sensitiveValues);
      }),
      // Without its hook, a member of the same name would be pruned and not untracked.
      ...input.hooks.map(({ stub }) => stub).filter(({ object }) => object.metadata.name),
    ],
  };
  return planFileText({ formatVersion: formatFor(saved), ...saved });
}

/** Makes a saved plan again, and throws `stale` unless it comes out the same. `reread` supplies the secret values. */
export async function resumePlan(
  connection: Connection,
  saved: SavedPlan,
  reread: () => Promise<readonly Manifest[]>,
  hooks?: PlanHooks,
): Promise<PreparedPlan> {
  if (!isSameCluster(saved.binding, await clusterIdentity(connection, saved.binding.namespace))) {
    throw new TrueupError(
      "stale",
      `the plan was made for another cluster (context ${saved.plan.context}) than context ${connection.context}`,
    );
  }
  const sources = async (): Promise<readonly Manifest[]> => asSaved(connection, saved, await reread(), hooks);
  const read = saved.manifests.some(({ withheld }) => withheld) ? await sources() : undefined;
  const manifests = await withRenders(
    read ? withSecrets(saved, read) : saved.manifests,
    saved,
    read ?? sources,
  );
  const shown = { ...saved.plan, hooks: saved.plan.hooks ?? [] };
  const prepared = await prepare(
    connection,
    {
      ...SYNC,
      options: saved.options,
      manifests,
      basedOn: { revision: saved.revision },
      saved: shown,
      hooks: saved.plan.hooks && { on: "deploy" },
    },
    hooks,
  );
  const differences = planDifferences({ ...shown, held: saved.plan.held ?? [] }, prepared.plan, hooks?.wait);
  if (differences.length > 0) throw new TrueupError("stale", differences);
  return prepared;
}

/** Takes each withheld object from the sources, provided that it differs from the saved one in secret values alone. */
function withSecrets({ manifests, binding }: SavedPlan, sources: readonly Manifest[]): Manifest[] {
  const nameOf = ({ object }: Manifest): string =>
    [groupOf(object.apiVersion), object.kind, hookRef(object).name].join("/");
  const byName = groupBy(sources, nameOf);
  const problems: Problem[] = [];
  const sensitiveValues = statedValues(sources);
  const restored = manifests.map((stored) => {
    if (!stored.withheld) return stored;
    const ref = hookRef(stored.object);
    // Hooks for different events may share a name.
    const events = lifecycleHookOf(stored.object)?.events;
    const found = byName
      .get(nameOf(stored))
      ?.filter(({ object }) => !events || equal(lifecycleHookOf(object)?.events, events))
      ?.find(
        ({ object }) => !ref.namespace || (object.metadata.namespace || binding.namespace) === ref.namespace,
      );
    const subresources = "status" in stored.object ? [] : ["status"];
    const object = found && normalize(found.object, { subresources }, ref.namespace);
    const emptied = object && withhold(object, stored.withheld);
    const open = emptied && events ? withHookAnnotations(emptied, object) : emptied;
    const expected = open && stored.redacted ? restoreHidden(stored.object, open).object : stored.object;
    if (object && equal(open, expected)) return { object, source: stored.source, sensitiveValues };
    const what = found
      ? "has other keys or fields than when the plan was made. Plan again."
      : "is no longer in the sources. Name them with -f.";
    problems.push({ message: `${describe(ref)} ${what}`, source: found?.source ?? stored.source });
    return stored;
  });
  if (problems.length > 0) throw new TrueupError("stale", problems);
  return restored;
}

/** A saved plan's sources as they were read again, with the generated values that the cluster or the plan has. */
async function asSaved(
  connection: Connection,
  saved: SavedPlan,
  sources: readonly Manifest[],
  hooks: PlanHooks = {},
): Promise<readonly Manifest[]> {
  if (chartsOf(sources).length === 0) return sources;
  const { options, binding } = saved;
  const { withSavedValues } = await import("../core/generated/report.js");
  const { withGeneratedValues } = await import("../engine/charts/generated.js");
  // The plan that follows reports on the lock, so this session says nothing.
  const session = new Session(connection, { signal: hooks.signal });
  const { manifests, findings } = await interruptible(
    hooks,
    readStack(session, stackOf(connection, options), options, hooks.lockTimeoutMs).then((stackState) =>
      withGeneratedValues(sources, {
        ...stackState,
        session,
        options: { ...options, ...rulesInForce(options, stackState.record?.index.rules) },
        namespace: binding.namespace,
      }),
    ),
  );
  return withSavedValues(manifests, findings, saved.manifests);
}

/**
 * A saved plan does not say which of its values a chart generated. After an undo that has to be known, or the same
 * chart would pass for a new input. So each manifest is linked to its object in a new render, where one can be had.
 */
async function withRenders(
  manifests: readonly Manifest[],
  { options, origin, binding }: SavedPlan,
  sources: readonly Manifest[] | (() => Promise<readonly Manifest[]>),
): Promise<readonly Manifest[]> {
  const hasChart = hasSourceOf(origin.sources, "helm");
  if (!options.rollbackOnFailure || !hasChart) return manifests;
  const unreadable = (error: unknown): Manifest[] => {
    if (error instanceof TrueupError && error.code === "input") return [];
    throw error;
  };
  const rendered = typeof sources === "function" ? await sources().catch(unreadable) : sources;
  const idOf = ({ object }: Manifest): string =>
    keyOf({ ...refOf(object), namespace: object.metadata.namespace || binding.namespace });
  const items = new Map(rendered.map((each) => [idOf(each), each[RENDERED]]));
  return manifests.map((each) => ({ ...each, [RENDERED]: items.get(idOf(each)) }));
}
