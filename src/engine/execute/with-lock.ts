import type { Client } from "../../cluster/client.js";
import { userName } from "../../cluster/identity.js";
import { messageOf } from "../../core/errors.js";
import { rulesBeside } from "../../core/fields/field-rules.js";
import { compact } from "../../core/objects/json.js";
import type { KubeObject } from "../../core/objects/object.js";
import { withoutOpaque } from "../../core/objects/redact.js";
import { summarize } from "../../core/plan/plan.js";
import {
  completesFailedRun,
  contentAfter,
  grown,
  nextRevision,
  repeatsLastRun,
  rulesAfter,
  shrunk,
} from "../../core/record/next-record.js";
import { type Blob, deleteParts, findParts } from "../../inventory/blobs.js";
import { blobsOf, type RecordIndex, type StoredRevision } from "../../inventory/format.js";
import { bounded, hidesValues, writeContent } from "../../inventory/history.js";
import { Lock } from "../../inventory/lock.js";
import { encodeIndex, type StackRecord } from "../../inventory/stack-record.js";
import type { Run } from "./run.js";

const UNSWEPT = "old history could not be deleted";

/** A run's hold on its stack, from growing the record to closing it. */
export interface Tenure {
  /** Shrinks the record, adds the revision and frees the lock. Resolves to the revision's number, if there is one. */
  close(outcome: StoredRevision["outcome"]): Promise<number | undefined>;
  /** Deletes the record and its history. */
  end(): Promise<void>;
}

export async function beginTenure(run: Run, record: StackRecord): Promise<Tenure> {
  const { recordClient, session, prepared, options } = run;
  const { stack, index } = record;
  const { mode } = prepared.plan;
  const { purpose } = prepared.request;
  const rollbackTo = purpose.kind === "rollback" ? purpose.revision : undefined;
  const lock = new Lock(recordClient, session.clock, record, options.holder ?? "another run");
  const rules = rulesAfter(prepared, record);
  const opening = await encodeIndex(recordClient, stack, {
    ...index,
    members: grown(prepared, record),
    // A run that is killed leaves values of both its own manifests and the last run's.
    rules: rules ? rulesBeside(rules, index.rules) : index.rules,
    unfinished: prepared.plan.changes.length > 0 ? { rollbackTo } : index.unfinished,
  });
  await lock.take(opening);
  run.checkLock = lock.check;

  // The history is written beside the members, and a failure of it is no reason to leave them half done.
  const orWarn = <T>(what: string, work: Promise<T>): Promise<T | undefined> =>
    work.catch((error) => void session.warn({ message: `${what}: ${withoutOpaque(messageOf(error))}` }));
  const historyClient = recordClient.with({ beforeWrite: lock.check });
  let hides = false;
  const storeContent = (): Promise<Blob | undefined> =>
    orWarn(
      "the manifests could not be stored for status and rollback",
      contentAfter(run, record).then((content) => {
        hides = hidesValues(content.manifests);
        return writeContent(historyClient, stack, content);
      }),
    );
  // A run that deletes the stack needs none, unless it fails.
  const early = purpose.kind === "delete" ? undefined : storeContent();
  const user = userName(session.client.with({ signal: undefined }));

  const spills = [record.spill, opening.spill].filter((blob) => blob !== undefined);
  const findOwnParts = async (): Promise<KubeObject[]> => {
    const known = [...blobsOf(index), ...spills, await early].filter((blob) => blob !== undefined);
    const found = await findParts(recordClient, stack, known);
    // A list from after the lock has lapsed may hold the next run's parts.
    return (await lock.isHeld()) ? found : [];
  };
  const parts = orWarn("old history could not be found", findOwnParts());
  const sweep = async (client: Client, except: readonly Blob[]): Promise<void> =>
    deleteParts(client, stack, (await parts) ?? [], except);

  const revisionOf = async (
    outcome: StoredRevision["outcome"],
    content: Blob | undefined,
  ): Promise<StoredRevision> => {
    const { changes, summary } = run.report();
    return compact({
      revision: nextRevision(record),
      time: new Date(session.clock.now()).toISOString().replace(/\.\d+Z$/, "Z"),
      user: await user,
      mode,
      outcome,
      commit: options.commit,
      rollbackTo,
      summary: summarize(
        changes.filter(({ state }) => state === "done"),
        summary.unchanged,
      ),
      content,
    });
  };

  return {
    async close(outcome) {
      try {
        const content = await (early ?? storeContent());
        const vindicated = outcome === "applied" && completesFailedRun(prepared, record);
        const retried = vindicated && !index.unfinished && (await repeatsLastRun(run, record));
        // A killed run's revision is added now, and a failed one's turns out to be good.
        const revision =
          run.touched || (vindicated && index.unfinished) ? await revisionOf(outcome, content) : undefined;
        // A run that stopped before its first change has stated nothing.
        const stated = revision || prepared.plan.changes.length === 0;
        const earlier = index.revisions.map((each) =>
          retried && each === index.revisions.at(-1) ? { ...each, outcome, content } : each,
        );
        const revisions = bounded([...earlier, ...(revision ? [revision] : [])]);
        const unfinished = revision ? undefined : index.unfinished;
        const final: RecordIndex = stated
          ? {
              mode,
              members: shrunk(run, record),
              revisions,
              current: content,
              unfinished,
              rules,
              hidesValues: hides || undefined,
            }
          : index;
        const [closing] = await Promise.all([encodeIndex(recordClient, stack, final), parts]);
        await lock.release(closing);
        await orWarn(
          UNSWEPT,
          sweep(recordClient, [...blobsOf(final), ...(closing.spill ? [closing.spill] : [])]),
        );
        return revision?.revision;
      } finally {
        await lock.stop();
      }
    },
    async end() {
      // History holds Secret values, so it goes while there is a record for a repeated delete to find.
      await Promise.all([orWarn(UNSWEPT, sweep(historyClient, spills)), user]);
      await lock.deleteRecord();
      if (spills.length > 0) await orWarn(UNSWEPT, sweep(recordClient, []));
    },
  };
}
