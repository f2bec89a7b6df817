import type { Client } from "../../cluster/client.js";
import { userOf } from "../../cluster/identity.js";
import { messageOf } from "../../core/errors.js";
import type { KubeObject } from "../../core/objects/object.js";
import { withoutOpaque } from "../../core/objects/redact.js";
import type { SchedulePhase } from "../../core/plan/phase.js";
import type { Revision } from "../../core/plan/views.js";
import { contentAfter, hasSameObjects, untouchedMembers } from "../../core/record/content.js";
import {
  completesFailedRun,
  grownRecord,
  nextRecord,
  type StoredContent,
} from "../../core/record/next-record.js";
import {
  type Blob,
  blobsOf,
  type RecordIndex,
  type RevisionContent,
  type StackRecord,
} from "../../core/record/record.js";
import { deleteParts, findParts } from "../../inventory/blobs.js";
import { latestContent, writeContent } from "../../inventory/history.js";
import { Lock } from "../../inventory/lock.js";
import { encodeIndex } from "../../inventory/stack-record.js";
import type { PreparedPlan } from "../plan.js";
import type { Session } from "../session.js";
import { runPhases } from "./operations.js";
import type { Run } from "./run.js";

/** Holds a stack's lock while `work` carries out one run or several, and stores the record as they leave it. */
export async function withLock(
  first: Run,
  record: StackRecord,
  work: (locked: LockedRecord) => Promise<void>,
): Promise<void> {
  const locked = new LockedRecord(first, record);
  try {
    await work(locked);
  } catch (error) {
    await locked.release().catch((trouble) => {
      if (messageOf(trouble) !== messageOf(error))
        first.session.warn(`the record could not be closed: ${messageOf(trouble)}`);
    });
    throw error;
  }
  await locked.release();
}

/** A stack's record while its lock is held. The first run takes the lock. */
export class LockedRecord {
  /** The record as the last run left it. The cluster has this version only once the lock is released. */
  record: StackRecord;
  readonly #session: Session;
  readonly #client: Client;
  readonly #lock: Lock;
  readonly #revisions = new Map<Run, number | undefined>();
  /** The indexes that were too large for the record. */
  readonly #spills: (Blob | undefined)[];
  /** Every Secret of the stack's history. It is set once the lock is taken. */
  #parts: Promise<KubeObject[] | undefined> | undefined;
  #isDeleted = false;

  constructor({ recordClient, session, options }: Run, record: StackRecord) {
    this.record = record;
    this.#session = session;
    this.#client = recordClient;
    this.#lock = new Lock(recordClient, session.clock, record, options.holder ?? "another run");
    this.#spills = [record.spill];
  }

  /** Grows the record, runs the phases, and works out the record's next state from however far they came. */
  async run(run: Run, phases: readonly SchedulePhase[]): Promise<void> {
    const { prepared } = run;
    const { record } = this;
    await this.#open(run, grownRecord(prepared, record));

    const deletesRecord = prepared.request.after === "delete-record";
    // A run that deletes the record needs no history, unless it fails.
    const early = deletesRecord ? undefined : this.#storeContent(prepared, record);
    const user = userOf(this.#session.client.with({ signal: undefined }));
    this.#parts = this.orWarn("old history could not be found", this.#findParts(record, early));

    let outcome: Revision["outcome"] = "failed";
    try {
      await runPhases(run, phases);
      outcome = "applied";
    } finally {
      this.#isDeleted = deletesRecord && outcome === "applied";
      const author = { user: (await user).name, commit: run.options.commit };
      if (!this.#isDeleted) {
        const stored = await (early ?? this.#storeContent(prepared, record));
        const repeats =
          outcome === "applied" && (await this.#repeatsFailedRun(prepared, record, stored?.content));
        const time = new Date(this.#session.clock.now()).toISOString().replace(/\.\d+Z$/, "Z");
        const { results, unfinishedJobs } = run;
        const ended = {
          ...author,
          time,
          outcome,
          results,
          unfinishedJobs,
          stored,
          repeats,
          temporary: [...run.copies.values()],
        };
        const { index, revision } = nextRecord(prepared, record, ended);
        this.record = { ...record, index };
        this.#revisions.set(run, revision);
      }
    }
  }

  /** Lets a further run write, with the record that has to be stored before its first write. The caller sets the next. */
  async resume(run: Run, index: RecordIndex): Promise<void> {
    await this.#open(run, index);
    await this.#parts;
    this.#parts = this.orWarn("old history could not be found", this.#findParts(this.record));
  }

  async #open(run: Run, index: RecordIndex): Promise<void> {
    const opening = await encodeIndex(this.#client, this.record.stack, index);
    await this.#lock.take(opening);
    this.record = { ...this.record, index };
    this.#spills.push(opening.spill);
    run.checkLock = this.#lock.check;
  }

  /** Stores the record and frees the lock, or deletes both. Then deletes the history that nothing points to. */
  async release(): Promise<void> {
    if (!this.#parts) return;
    try {
      await (this.#isDeleted ? this.#deleteRecord() : this.#storeRecord());
    } finally {
      await this.#lock.stop();
    }
  }

  async #storeRecord(): Promise<void> {
    const { stack, index } = this.record;
    const [closing] = await Promise.all([encodeIndex(this.#client, stack, index), this.#parts]);
    await this.#lock.release(closing);
    for (const [run, revision] of this.#revisions) run.revision = revision;
    await this.#deleteParts(this.#client, [...blobsOf(index), closing.spill]);
  }

  async #deleteRecord(): Promise<void> {
    // History holds Secret values, so it goes while there is a record for a repeated delete to find.
    await this.#deleteParts(this.client, this.#spills);
    await this.#lock.deleteRecord();
    if (this.#spills.some(Boolean)) await this.#deleteParts(this.#client, []);
  }

  /** A client that writes only while the lock is held. */
  get client(): Client {
    return this.#client.with({ beforeWrite: this.#lock.check });
  }

  /** History is written beside the members, and its failure is no reason to leave them half done. */
  orWarn<T>(what: string, work: Promise<T>): Promise<T | undefined> {
    return work.catch((error) => void this.#session.warn(`${what}: ${withoutOpaque(messageOf(error))}`));
  }

  #storeContent(prepared: PreparedPlan, record: StackRecord): Promise<StoredContent | undefined> {
    const store = async (): Promise<StoredContent> => {
      const earlier =
        untouchedMembers(prepared, record).length > 0 ? await latestContent(this.#client, record) : undefined;
      const content = contentAfter(
        prepared,
        record,
        earlier,
        (ref) => prepared.discovery.preferred(ref)?.apiVersion,
      );
      return { content, blob: await writeContent(this.client, record.stack, content) };
    };
    return this.orWarn("the manifests could not be stored for status and rollback", store());
  }

  /** A retry states what the failed run did. A revert does not. */
  async #repeatsFailedRun(
    prepared: PreparedPlan,
    record: StackRecord,
    content?: RevisionContent,
  ): Promise<boolean> {
    if (!content || record.index.unfinished || !completesFailedRun(prepared, record)) return false;
    return hasSameObjects(await latestContent(this.#client, record), content);
  }

  async #findParts(record: StackRecord, early?: Promise<StoredContent | undefined>): Promise<KubeObject[]> {
    const known = [...blobsOf(record.index), ...this.#spills, (await early)?.blob].filter(
      (blob) => blob !== undefined,
    );
    const found = await findParts(this.#client, record.stack, known);
    // A list from after the lock has lapsed may hold the next run's parts.
    return (await this.#lock.isHeld()) ? found : [];
  }

  async #deleteParts(client: Client, except: readonly (Blob | undefined)[]): Promise<void> {
    const needed = except.filter((blob) => blob !== undefined);
    await this.orWarn(
      "old history could not be deleted",
      deleteParts(client, this.record.stack, (await this.#parts) ?? [], needed),
    );
  }
}
