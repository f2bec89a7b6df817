// Remembers the input of a run that was undone, so that a scheduled job does not deploy it again.

import { randomBytes, scrypt } from "node:crypto";
import { promisify } from "node:util";
import type { Client } from "../../cluster/client.js";
import { unique } from "../../core/collections.js";
import { orNothing, TrueupError } from "../../core/errors.js";
import { type Json, listAt, stringifyJson, textAt } from "../../core/objects/json.js";
import type { Stack } from "../../core/objects/marks.js";
import { chartsOf, type Manifest, RENDERED } from "../../core/objects/object.js";
import type { PlannedRun } from "../../core/plan/planned-run.js";
import type { Blob, RecordIndex, StackRecord } from "../../core/record/record.js";
import { inputText } from "../../core/undo/input.js";
import { pack, readBlob, unpack, writeBlob } from "../../inventory/blobs.js";

const FORMAT = 2;
/** A number from a small range is often the same in two renders. */
const RENDERS = 4;

type Planned = Pick<PlannedRun, "request" | "options" | "policy" | "objects">;

/** Renders each chart until its generated values, the time among them, show as differences. */
export async function revealGenerated(manifests: readonly Manifest[]): Promise<void> {
  await Promise.all(
    unique(chartsOf(manifests)).map(async (chart) => {
      do await chart.renderAgain(true);
      while (chart.renders.length < RENDERS);
    }),
  );
}

/**
 * Whoever reads the record's namespace could test guesses at the Secrets of another against the digest. So it
 * is salted and slow, and takes in the UIDs of the objects in `uidsOf`, which only their own readers know.
 */
async function digestOf(
  { options, policy, objects }: Planned,
  manifests: readonly Manifest[],
  stack: Stack,
  salt: string,
  uidsOf: readonly Json[],
): Promise<string> {
  const keys = new Set(uidsOf);
  const uids = objects.filter(({ key }) => keys.has(key)).map(({ live }) => live?.metadata.uid);
  const { selector, prune, namespace = stack.namespace } = options;
  const settings = [policy.mode, policy.exact === true, policy.ignore ?? [], selector ?? "", prune !== false];
  const text = stringifyJson([inputText(manifests, namespace), settings, uids.sort()]);
  const key = await promisify<string, string, number, Buffer>(scrypt)(text, salt, 16);
  return key.toString("base64url");
}

/** The input as the next run will read it. A chart may look up what an undo has left, or take it for an upgrade. */
export async function inputAfterUndo(
  manifests: readonly Manifest[],
  { members }: RecordIndex,
): Promise<Manifest[]> {
  const known = members.map((entry) => ({ ...entry, written: entry.seen !== undefined }));
  const again = (
    await Promise.all(unique(chartsOf(manifests)).map((chart) => chart.readAgain(known)))
  ).flat();
  await revealGenerated(again);
  return [...manifests.filter((each) => !each[RENDERED]), ...again];
}

/** `revealGenerated` comes first. */
export async function storeInput(
  client: Client,
  planned: Planned,
  stack: Stack,
  afterUndo?: readonly Manifest[],
): Promise<Blob> {
  const salt = randomBytes(16).toString("base64url");
  const uidsOf = planned.objects
    .filter(
      ({ action, ref }) => ref.namespace !== stack.namespace && ["update", "unchanged"].includes(action),
    )
    .filter(({ live, sensitive }) => live && sensitive.length > 0)
    .map(({ key }) => key);
  const digest = await digestOf(planned, await planned.request.manifests, stack, salt, uidsOf);
  const digestAfter = afterUndo && (await digestOf(planned, afterUndo, stack, salt, uidsOf));
  return writeBlob(client, stack, pack({ formatVersion: FORMAT, salt, uidsOf, digest, digestAfter }));
}

/** Why the run is refused, if its input is the one that was undone. */
export async function refusalOf(
  client: Client,
  planned: Planned,
  { stack, index }: StackRecord,
): Promise<TrueupError | undefined> {
  const { revision, input } = index.undone ?? {};
  const bytes = input && (await readBlob(client, stack, input));
  const stored = bytes && orNothing(() => unpack(bytes));
  const salt = textAt(stored, "salt");
  if (salt === undefined) return undefined;
  const manifests = await planned.request.manifests;
  await revealGenerated(manifests);
  const digest = await digestOf(planned, manifests, stack, salt, listAt(stored, "uidsOf"));
  if (digest !== textAt(stored, "digest") && digest !== textAt(stored, "digestAfter")) return undefined;
  const failed = index.revisions.find((each) => each.revision === revision);
  const where = failed ? ` in revision ${failed.revision}` : "";
  const outcome =
    failed && !failed.undone
      ? "its undo did not finish; rollback returns to the last successful revision"
      : "was undone";
  return new TrueupError(
    "blocked",
    `this input failed${where}, and ${outcome}. Change it, or run it again with --retry.`,
  );
}
