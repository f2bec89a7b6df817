import { checkCluster } from "../cluster/identity.js";
import { SECRETS } from "../cluster/resources.js";
import type { Connection } from "../cluster/transport.js";
import { mapPool } from "../core/collections.js";
import { inputError, TrueupError } from "../core/errors.js";
import { compact } from "../core/objects/json.js";
import { APPLYSET_ID, parseStack, RECORD_TYPE, recordName, stackText } from "../core/objects/marks.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Revision, StackInfo } from "../core/plan/views.js";
import type { StackRecord, StoredRevision } from "../core/record/record.js";
import type { Hooks } from "../engine/events.js";
import { recordWhenFree } from "../engine/observe/read-stack.js";
import { interruptible, requiredStack, Session } from "../engine/session.js";
import { holderOf } from "../inventory/lock.js";
import { openRecord, readRecord } from "../inventory/stack-record.js";

function shown({ content: _, ...revision }: StoredRevision): Revision {
  return revision;
}

export function stateOf(
  { secret, index }: StackRecord,
  session: Session,
): Pick<StackInfo, "last" | "lockedBy"> {
  const last = index.revisions.at(-1);
  return compact({ last: last && shown(last), lockedBy: holderOf(secret, session.clock) });
}

/** The stacks whose record is in this namespace, or in any if it is "". */
export function listStacks(connection: Connection, namespace: string, hooks?: Hooks): Promise<StackInfo[]> {
  const session = new Session(connection, hooks);
  const read = async (): Promise<StackInfo[]> => {
    const selectors = { labelSelector: APPLYSET_ID, fieldSelector: `type=${RECORD_TYPE}` };
    const { items } = await session.client.list({ resource: SECRETS, namespace }, selectors);
    return mapPool(items, session.width, async (secret) => {
      const name = `${secret.metadata.namespace}/${secret.metadata.name.slice(recordName("").length)}`;
      try {
        const record = await openRecord(session.client, parseStack(name, ""), secret);
        return {
          stack: name,
          members: record.index.members.length,
          mode: record.index.mode,
          ...stateOf(record, session),
        };
      } catch (error) {
        if (error instanceof TrueupError && ["record", "input"].includes(error.code))
          return { stack: name, error: error.message };
        throw error;
      }
    });
  };
  return interruptible(hooks, read());
}

/** The record of a stack that has to exist. With `lockTimeoutMs`, as it is once no other run holds it. */
export async function existingRecord(
  session: Session,
  options: PlanOptions,
  lockTimeoutMs?: number,
): Promise<StackRecord> {
  const { client } = session;
  const stack = requiredStack(client.connection, options);
  if (options.cluster !== undefined) await checkCluster(client, options.cluster);
  const record = await interruptible(
    session.hooks,
    lockTimeoutMs === undefined
      ? readRecord(client, stack)
      : recordWhenFree(session, stack, lockTimeoutMs).then((found) => found.record),
  );
  if (record.secret) return record;
  throw inputError(
    `there is no stack ${stackText(stack)} in context ${client.connection.context}. See: trueup list -A`,
  );
}

/** The revisions that are kept, the oldest first. */
export async function history(
  connection: Connection,
  options: PlanOptions,
  hooks?: Hooks,
): Promise<{ stack: string; revisions: Revision[] }> {
  const { stack, index } = await existingRecord(new Session(connection, hooks), options);
  return { stack: stackText(stack), revisions: index.revisions.map(shown) };
}
