import { hasMarks } from "../../core/objects/marks.js";
import { keyOf, type Manifest, refOf } from "../../core/objects/object.js";
import type { Input } from "../../core/plan/desired.js";
import { createdNamespace } from "../../core/plan/namespace.js";
import type { StackState } from "./read-stack.js";

/** The Namespace that `createNamespace` adds: one that is missing, or that is a member already. */
export async function namespaceToCreate(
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
