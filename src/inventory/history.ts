import type { Client } from "../cluster/client.js";
import { orNothing, TrueupError } from "../core/errors.js";
import { rulesInForce } from "../core/fields/field-rules.js";
import { entries, isList, type Json, numberAt, own, textAt } from "../core/objects/json.js";
import { type Stack, stackText } from "../core/objects/marks.js";
import { hidesValues } from "../core/record/content.js";
import { textsWithoutRules } from "../core/record/fingerprint.js";
import type { Blob, RevisionContent, StackRecord } from "../core/record/record.js";
import { pack, readBlob, unpack, writeBlob } from "./blobs.js";
import { formatOf } from "./stack-record.js";

const CONTENT_FORMAT = 2;

export function writeContent(client: Client, stack: Stack, content: RevisionContent): Promise<Blob> {
  const formatVersion = hidesValues(content.manifests) || content.hooks ? CONTENT_FORMAT : 1;
  return writeBlob(client, stack, pack({ formatVersion, ...content }));
}

function isManifestList(value: Json | undefined, names = ["name"]): boolean {
  const texts = [
    ["object", "apiVersion"],
    ["object", "kind"],
    ["source", "file"],
  ];
  const isNamed = (each: Json): boolean => names.some((key) => textAt(each, "object", "metadata", key));
  return (
    isList(value) && value.every((each) => isNamed(each) && texts.every((path) => textAt(each, ...path)))
  );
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
    isManifestList(own(value, "hooks") ?? [], ["name", "generateName"]) &&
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

/** The manifests of one run, for callers that can do without them. */
export function contentIn(
  client: Client,
  { stack }: StackRecord,
  blob: Blob | undefined,
): Promise<RevisionContent | undefined> {
  return readContent(client, stack, blob, "a run").catch((error) =>
    error instanceof TrueupError && error.code === "record" ? undefined : Promise.reject(error),
  );
}

export const latestContent = (client: Client, record: StackRecord) =>
  contentIn(client, record, record.index.current);

/** Version 1 kept the rules only with the last run's manifests. Those are read unless the index proves that there were none. */
export async function withRules(client: Client, record: StackRecord): Promise<StackRecord> {
  const { index } = record;
  if (formatOf(index) > 1 || !index.current) return record;
  const plain = new Set<string | undefined>(textsWithoutRules());
  if (index.members.every(({ seen }) => plain.has(seen?.rules))) return record;
  const rules = rulesInForce((await latestContent(client, record))?.options ?? {});
  return entries(rules as Json).length > 0 ? { ...record, index: { ...index, rules } } : record;
}
