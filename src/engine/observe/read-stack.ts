import { setTimeout as sleep } from "node:timers/promises";
import { type Discovery, discover } from "../../cluster/discovery.js";
import { checkCluster } from "../../cluster/identity.js";
import { type Stack, stackText } from "../../core/objects/marks.js";
import { secretsOf } from "../../core/objects/secrecy.js";
import type { PlanOptions } from "../../core/plan/options.js";
import type { Planning } from "../../core/plan/request.js";
import { manifestDigest } from "../../core/record/fingerprint.js";
import type { StackRecord } from "../../core/record/record.js";
import { isScalable } from "../../core/rules/carry-over.js";
import { withRules } from "../../inventory/history.js";
import { holderOf, lockedError } from "../../inventory/lock.js";
import { readRecord } from "../../inventory/stack-record.js";
import type { Session } from "../session.js";
import { type ObjectId, ObjectReader, servedIds } from "./reader.js";

const LOCK_POLL_MS = 500;
/** About as many lists as a stack has kinds follow the first requests. */
const FIRST_READS = 8;

/** What can be learnt before the manifests are known. */
export interface StackState {
  readonly discovery: Discovery;
  readonly record: StackRecord | undefined;
  readonly reader: ObjectReader;
}

export function recordedIds(record: StackRecord | undefined, discovery: Discovery): ObjectId[] {
  // An edited record could put a namespace on a kind that has none, and so name one object twice.
  return servedIds(record?.index.members ?? [], discovery, true);
}

export async function readStack(
  session: Session,
  stack: Stack | undefined,
  options: PlanOptions,
  lockTimeoutMs: number | undefined,
): Promise<StackState> {
  const { client } = session;
  client.connection.expect(FIRST_READS);
  const pinned = options.cluster === undefined ? undefined : checkCluster(client, options.cluster);
  const discovered = discover(client);
  const read = stack && Promise.resolve(pinned).then(() => recordWhenFree(session, stack, lockTimeoutMs));
  const [, early, found] = await Promise.all([pinned, discovered, read]);
  // The run that we waited for may have brought new kinds.
  const discovery = found?.waited ? await discover(client) : early;
  const record = found?.record;
  const reader = new ObjectReader(client, record?.secret && stack?.id);

  // Most runs want what the last one did, so those reads start now. A failure is met again where it matters.
  const members = options.selector ? [] : recordedIds(record, discovery);
  const scalable = members.filter(({ resource }) => isScalable(resource)).map(({ ref }) => ref.namespace);
  void Promise.allSettled([reader.find(members), reader.autoscalers(discovery, scalable)]);
  return { discovery, record, reader };
}

export async function recordWhenFree(
  session: Session,
  stack: Stack,
  timeoutMs: number | undefined,
): Promise<{ record: StackRecord; waited: boolean }> {
  const deadline = performance.now() + (timeoutMs ?? 0);
  for (let waited = false; ; waited = true) {
    const record = await readRecord(session.client, stack);
    const holder = holderOf(record.secret, session.clock);
    if (holder && timeoutMs === undefined) {
      session.warn(
        `stack ${stackText(stack)} is being changed by ${holder}, so this may be out of date at once`,
      );
    }
    if (!holder || timeoutMs === undefined)
      return { record: await withRules(session.client, record), waited };
    const left = deadline - performance.now();
    if (left <= 0) throw lockedError(stack, holder, waited);
    session.progress("locked", 0, 1, `held by ${holder}`);
    await sleep(Math.min(left, LOCK_POLL_MS), undefined, { signal: session.client.signal });
  }
}

/** Opens the sockets for the likely dry-runs while the live objects are still being read. */
export function expectDryRuns({ client }: Session, { input, entries }: Planning): void {
  const edited = input.desired.filter(
    ({ key, manifest, masked }) =>
      entries.get(key)?.seen?.manifest !==
      manifestDigest({ manifest, sensitive: secretsOf([manifest], masked) }),
  );
  const likely = edited.length + Math.max(0, entries.size - input.desired.length - input.unselected.length);
  // An update can take two dry-runs, other checks run beside them, and no digest shows an edit to a Secret.
  if (likely > 0) client.connection.expect(FIRST_READS + 3 * likely);
}
