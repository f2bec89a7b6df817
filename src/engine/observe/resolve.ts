import { inputError, TrueupError } from "../../core/errors.js";
import { rulesInForce } from "../../core/fields/field-rules.js";
import { MERGE, type Policy, SET } from "../../core/fields/policy.js";
import { wavesOf } from "../../core/graph/order.js";
import { parseAllowance } from "../../core/guards/allow.js";
import { hasMarks, stackText } from "../../core/objects/marks.js";
import { keyOf, type Manifest, refOf } from "../../core/objects/object.js";
import { sensitiveValuesOf } from "../../core/objects/sensitive-values.js";
import { type Input, resolveInput } from "../../core/plan/desired.js";
import { createdNamespace } from "../../core/plan/namespace.js";
import { allRules } from "../../core/plan/options.js";
import type { Request } from "../../core/plan/request.js";
import { lastRevisionId, type StackRecord } from "../../core/record/record.js";
import { checkCustomKinds } from "../../core/rules/readiness/custom.js";
import { applySetOf, withApplySetLabel } from "../../inventory/applyset.js";
import { type SettledCharts, settleCharts } from "../charts/charts.js";
import { Problems } from "../problems.js";
import { type Session, stackOf } from "../session.js";
import { kindsFor } from "./kinds.js";
import type { Observing } from "./observe.js";
import { readStack, type StackState } from "./read-stack.js";

interface Resolved extends SettledCharts {
  readonly context: Observing;
  /** The manifests as they were read. */
  readonly given: readonly Manifest[];
}

/** Reads the stack while the manifests are parsed, and works out what the request comes to on this cluster. */
export async function resolveRequest(
  session: Session,
  request: Request,
  lockTimeoutMs: number | undefined,
): Promise<Resolved> {
  const { connection } = session.client;
  const [given, [stack, stackState]] = await both(request.manifests, async () => {
    for (const allowance of request.options.allow ?? []) parseAllowance(allowance);
    const stack = stackOf(connection, request.options);
    return [stack, await readStack(session, stack, request.options, lockTimeoutMs)] as const;
  });
  const { discovery, record } = stackState;
  session.setSensitiveValues(sensitiveValuesOf(given, () => given.map(({ object }) => object)));
  const { ignore, managers, mask: stated } = rulesInForce(request.options, record?.index.rules);
  const mask = allRules(request.storedMasks, stated);
  const readiness = request.options.readiness ?? record?.index.readiness;
  const options = {
    ...request.options,
    readiness: readiness?.length ? readiness : undefined,
    ignore,
    mask,
    managers,
  };
  const { exact, mode = record?.index.mode ?? "set" } = options;
  const fields = request.fields ?? (mode === "set" ? SET : MERGE);
  const policy: Policy = { ...fields, stack, exact, ignore, mask, managers };
  if (given.length === 0) checkEmptyInput(request, record, session);
  checkNotOvertaken(request, record);

  const namespace = options.namespace ?? stack?.namespace ?? connection.namespace;
  const charts = await settleCharts(given, { ...stackState, session, options, namespace }, request.saved);
  const kinds = await kindsFor(session.client, discovery, charts.manifests, record?.index.members);
  const home = {
    stack,
    namespace,
    subresource: request.writes?.subresource,
    syncs: !request.verbatim,
    runsHooks: request.hooks !== undefined,
  };
  const inputOf = (manifests: readonly Manifest[]): Input =>
    resolveInput(manifests, kinds, options, home, request.leftAlone);
  const ofFiles = inputOf(charts.manifests);
  const created = options.createNamespace && (await namespaceToCreate(namespace, ofFiles, stackState));
  const resolved = created ? inputOf([created, ...charts.manifests]) : ofFiles;
  checkCustomKinds(request.options.readiness, resolved.desired, (kind) => Boolean(discovery.named(kind)));
  const applySet = applySetOf(request, discovery);
  const input = applySet ? withApplySetLabel(resolved, applySet.id) : resolved;
  const waves = wavesOf(request.verbatim ? [] : input.desired);
  const problems = new Problems();
  problems.add("input", [...input.problems, ...waves.problems]);
  if (given.length > 0 && options.selector && input.desired.length === 0)
    session.warn(`no object in the input matches -l ${options.selector}`);

  const entries = new Map((record?.index.members ?? []).map((entry) => [keyOf(entry), entry]));
  const planning = { request, options, policy, input, entries };
  return { ...charts, given, context: { ...stackState, ...planning, session, waves, applySet, problems } };
}

/** Bad input is the better thing to hear about, when the cluster cannot be reached either. */
async function both<A, B>(first: A | Promise<A>, second: () => Promise<B>): Promise<[A, B]> {
  const other = second();
  other.catch(() => {});
  return [await first, await other];
}

/** Where there is something to prune, input without objects is left to the guard `empty`. */
function checkEmptyInput(
  { inventory, after }: Request,
  record: StackRecord | undefined,
  session: Session,
): void {
  if (record?.secret || inventory.type !== "stack") return;
  if (!record) throw inputError("the input holds no objects");
  const message =
    after === "delete-record" ? `there is no stack ${stackText(record.stack)}` : "the input holds no objects";
  session.warn(message);
}

function checkNotOvertaken({ basedOn }: Request, record: StackRecord | undefined): void {
  if (!basedOn || !record || basedOn.revision === lastRevisionId(record)) return;
  const message = `another run has changed stack ${stackText(record.stack)} since the plan was made. Plan again.`;
  throw new TrueupError("stale", message);
}

/** The Namespace that `createNamespace` adds: one that is missing, or that is a member already. */
async function namespaceToCreate(
  name: string,
  input: Input,
  { discovery, record, reader }: StackState,
): Promise<Manifest | undefined> {
  const manifest = createdNamespace(name);
  const ref = refOf(manifest.object);
  const key = keyOf(ref);
  const resource = discovery.preferred(ref);
  if (!resource || input.desired.length === 0 || input.asWritten.has(key)) return undefined;
  const entry = record?.index.members.find((each) => keyOf(each) === key);
  const live = (await reader.find([{ ref, resource }])).get(key);
  // A user who may not read the namespace has not created it, unless the record says so.
  if (live instanceof Error) return entry && manifest;
  if (!live || live.metadata.deletionTimestamp) return manifest;
  // A run that was killed can have listed the namespace without getting to mark it.
  return record && entry && (hasMarks(live, record.stack) || !entry.seen) ? manifest : undefined;
}
