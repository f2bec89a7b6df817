import type { Connection } from "../cluster/transport.js";
import { inputError } from "../core/errors.js";
import { history } from "../core/guards/history.js";
import { stackText } from "../core/objects/marks.js";
import { describe, refOf } from "../core/objects/object.js";
import { allRules, type FieldOptions, type PlanOptions } from "../core/plan/options.js";
import type { Request } from "../core/plan/request.js";
import {
  lastRevisionId,
  type StackRecord,
  type StoredRevision,
  standingFailure,
} from "../core/record/record.js";
import type { PlanHooks } from "../engine/events.js";
import { type PreparedPlan, prepare } from "../engine/plan.js";
import { interruptible, Session } from "../engine/session.js";
import { latestContent, readContent } from "../inventory/history.js";
import { checkRestorable, withLiveCopies } from "./restore-stored.js";
import { existingRecord } from "./stacks.js";
import { SYNC } from "./sync.js";

interface RollbackOptions extends PlanOptions {
  /** The successful revision before the last one, unless given. */
  readonly revision?: number;
  /** Nobody will read the plan, so the `history` guard applies. */
  readonly unattended: boolean;
}

/** Options for running stored manifests, which name their namespaces. */
export function withStored(given: PlanOptions, stored: FieldOptions, { stack }: StackRecord): PlanOptions {
  return {
    ...given,
    stack: stackText(stack),
    namespace: undefined,
    exact: given.exact ?? stored.exact,
    ignore: given.ignore ?? stored.ignore,
    managers: given.managers ?? stored.managers,
  };
}

function chosen({ stack, index }: StackRecord, given: number | undefined): StoredRevision {
  const { revisions } = index;
  // Repeating a rollback that failed or was killed finishes it.
  const number = given ?? (index.unfinished ?? standingFailure(index))?.rollbackTo;
  // After a run that was killed, the last revision is already the past.
  const past = index.unfinished ? revisions : revisions.slice(0, -1);
  const found =
    number === undefined
      ? past.findLast(({ outcome }) => outcome === "applied")
      : revisions.find(({ revision }) => revision === number);
  if (found) return found;
  const what = number === undefined ? "no earlier successful revision" : `no revision ${number}`;
  const kept = revisions.map(({ revision }) => revision).join(", ") || "none";
  throw inputError(`stack ${stackText(stack)} has ${what}. The revisions that are kept: ${kept}.`);
}

/** Plans a return to an earlier revision, in that revision's mode. */
export async function planRollback(
  connection: Connection,
  given: RollbackOptions,
  hooks?: PlanHooks,
): Promise<PreparedPlan> {
  const session = new Session(connection, hooks);
  const record = await existingRecord(session, given, hooks?.lockTimeoutMs);
  const { revision, mode, content, time } = chosen(record, given.revision);
  const [{ manifests: stored, options, hooks: storedHooks = [] }, latest] = await interruptible(
    hooks,
    Promise.all([
      readContent(session.client, record.stack, content, `revision ${revision}`),
      latestContent(session.client, record),
    ]),
  );
  if (given.revision === undefined && record.index.unfinished) {
    const message = `a run ended without a revision, so this returns to revision ${revision}. Name one to go further back.`;
    session.warn(message);
  }
  const manifests = await interruptible(hooks, withLiveCopies(stored, time, session));
  await interruptible(hooks, checkRestorable(manifests, given.selector, session));
  const leftAlone = new Set(manifests.filter(({ withheld, unknown }) => withheld || unknown));
  for (const { object, withheld } of leftAlone) {
    const why = withheld
      ? `secret values only from namespace ${record.stack.namespace}`
      : "no manifest of it";
    session.warn(`${describe(refOf(object))} is left as it is: history keeps ${why}`);
  }
  // The rules that the stack has today go on holding, beside the revision's.
  const today = record.index.rules ?? latest?.options;
  const rules = {
    ...options,
    ignore: allRules(options.ignore, today?.ignore),
    managers: today?.managers ?? options.managers,
  };
  const request: Request = {
    ...SYNC,
    leaving: { action: "delete", reason: `not in revision ${revision}` },
    guards: new Map([[history, given.unattended ? "block" : "off"]]),
    rollbackTo: revision,
    fromHistory: true,
    options: { ...withStored(given, rules, record), mode },
    storedMasks: allRules(today?.mask, options.mask),
    hooks: { on: "rollback" },
    manifests: [...manifests, ...storedHooks],
    leftAlone: new Set([...leftAlone, ...storedHooks.filter(({ withheld }) => withheld)]),
    basedOn: given.revision === undefined ? { revision: lastRevisionId(record) } : undefined,
  };
  return prepare(connection, request, hooks, session.warnings);
}
