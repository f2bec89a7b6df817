import type { Client } from "../cluster/client.js";
import { orNothing, TrueupError } from "../core/errors.js";
import { rulesInForce } from "../core/fields/field-rules.js";
import { hideInObject } from "../core/objects/hide-values.js";
import { entries, isList, type Json, numberAt, own, textAt } from "../core/objects/json.js";
import { type Stack, stackText } from "../core/objects/marks.js";
import { type KubeObject, keyOf, type Manifest, refOf } from "../core/objects/object.js";
import type { Pattern } from "../core/objects/pattern.js";
import { secretsOf, withhold } from "../core/objects/secrecy.js";
import type { SensitiveValues } from "../core/objects/sensitive-values.js";
import type { Desired } from "../core/plan/change.js";
import type { FieldOptions } from "../core/plan/options.js";
import { textsWithoutRules } from "../core/record/fingerprint.js";
import { type Blob, pack, readBlob, unpack, writeBlob } from "./blobs.js";
import { formatOf, type StoredRevision } from "./format.js";
import type { StackRecord } from "./stack-record.js";

const CONTENT_FORMAT = 2;
const MAX_REVISIONS = 10;
/** About 48 MiB, so that the history of a huge stack does not fill etcd. */
const MAX_PARTS = 64;

export interface StoredManifest extends Manifest {
  /** Where its secret values have been emptied. */
  readonly withheld?: readonly Pattern[];
  /** `(hidden)` stands for sensitive values in its other fields. `withheld` is then present, and may be empty. */
  readonly redacted?: true;
  /** A member whose manifest is not known. Only its identity is stored. */
  readonly unknown?: true;
}

/** The whole stack as one run stated it. */
export interface RevisionContent {
  readonly options: FieldOptions;
  readonly manifests: readonly StoredManifest[];
}

export function withoutSecretValues(
  { manifest, source, masked }: Desired,
  live: KubeObject | undefined,
  values: SensitiveValues,
): StoredManifest {
  const withheld = secretsOf([manifest, live], masked);
  const { value: object, pieces } = hideInObject(withhold(manifest, withheld), values);
  if (pieces.length > 0) return { object, source, withheld, redacted: true };
  return withheld.length > 0 ? { object, source, withheld } : { object, source };
}

/** Whether a manifest has one of the keys that version 2 added. */
export function hidesValues(manifests: readonly StoredManifest[]): boolean {
  return manifests.some(({ redacted, sensitiveValues }) => redacted || sensitiveValues);
}

export function writeContent(client: Client, stack: Stack, content: RevisionContent): Promise<Blob> {
  const formatVersion = hidesValues(content.manifests) ? CONTENT_FORMAT : 1;
  return writeBlob(client, stack, pack({ formatVersion, ...content }));
}

function isManifestList(value: Json | undefined): boolean {
  const texts = [
    ["object", "apiVersion"],
    ["object", "kind"],
    ["object", "metadata", "name"],
    ["source", "file"],
  ];
  return isList(value) && value.every((each) => texts.every((path) => textAt(each, ...path)));
}

/** `what` names the content in an error: `revision 3`. */
export async function readContent(
  client: Client,
  stack: Stack,
  blob: Blob | undefined,
  what: string,
): Promise<RevisionContent> {
  const bytes = blob && (await readBlob(client, stack, blob));
  const value = bytes && orNothing(() => unpack(bytes));
  const format = numberAt(value, "formatVersion") ?? 0;
  if (
    [1, CONTENT_FORMAT].includes(format) &&
    isManifestList(own(value, "manifests")) &&
    own(value, "options")
  ) {
    return value as unknown as RevisionContent;
  }
  const trouble =
    format > CONTENT_FORMAT
      ? "were stored by a newer trueup. Upgrade trueup to read them."
      : "are missing or damaged. A set or merge with --refresh stores the current ones.";
  throw new TrueupError("record", `the manifests of ${what} of stack ${stackText(stack)} ${trouble}`);
}

/** The last run's manifests, for callers that can do without them. */
export function latestContent(
  client: Client,
  { stack, index }: StackRecord,
): Promise<RevisionContent | undefined> {
  return readContent(client, stack, index.current, "the last run").catch((error) =>
    error instanceof TrueupError && error.code === "record" ? undefined : Promise.reject(error),
  );
}

/** Version 1 kept the rules only with the last run's manifests. Those are read unless the index proves that there were none. */
export async function withRules(client: Client, record: StackRecord): Promise<StackRecord> {
  const { index } = record;
  if (formatOf(index) > 1 || !index.current) return record;
  const plain = new Set<string | undefined>(textsWithoutRules());
  if (index.members.every(({ seen }) => plain.has(seen?.rules))) return record;
  const rules = rulesInForce((await latestContent(client, record))?.options ?? {});
  return entries(rules as Json).length > 0 ? { ...record, index: { ...index, rules } } : record;
}

export function manifestsByKey(content: RevisionContent | undefined): Map<string, StoredManifest> {
  return new Map(content?.manifests.map((each) => [keyOf(refOf(each.object)), each]));
}

/** The newest revisions that fit the limits, and always the last two and the target of a rollback that has just failed. */
export function bounded(revisions: readonly StoredRevision[]): StoredRevision[] {
  const recent = revisions.slice(-MAX_REVISIONS);
  const partsFrom = (start: number): number =>
    recent.slice(start).reduce((sum, { content }) => sum + (content?.parts ?? 0), 0);
  const fitting = recent.filter((_, index) => index >= recent.length - 2 || partsFrom(index) <= MAX_PARTS);
  const last = revisions.at(-1);
  const needed = last?.outcome === "failed" ? last.rollbackTo : undefined;
  return revisions.filter((each) => fitting.includes(each) || each.revision === needed);
}
