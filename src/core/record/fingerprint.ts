import { hash } from "node:crypto";
import type { Policy } from "../fields/policy.js";
import { applyConfiguration, withoutYieldedFields } from "../fields/propose.js";
import { equal, type Json, sortKeys, stringifyJson } from "../objects/json.js";
import { descend, entriesOf, ownersOf, sharesOf } from "../objects/managed-fields.js";
import { contentOf, type KubeObject, type Ref, type Resource, withMetadata } from "../objects/object.js";
import type { Pattern } from "../objects/pattern.js";
import { secretsMatch, withhold } from "../objects/secrecy.js";
import { type Observed, withLive } from "../plan/change.js";
import { expires } from "../rules/kinds.js";

/** What a run left behind in one member. No secret value can be guessed from it. */
interface Fingerprint {
  readonly manifest: string;
  /** The rules that the manifest was judged by. Absent once a later run has failed to change the member. */
  readonly rules?: string;
  /** The object's UID and resourceVersion. Absent when the next run has to ask the server. */
  readonly version?: string;
  /** A digest that survives status updates. It is never kept for an object with secrets. */
  readonly content?: string;
}

/** An entry of the record. Only one whose object also carries the stack's marks is a member. */
export interface Entry extends Ref {
  readonly seen?: Fingerprint;
  /** The revision in which an existing object joined. */
  readonly adoptedIn?: number;
}

function digest(value: unknown): string {
  return hash("sha256", stringifyJson(value), "base64url").slice(0, 16);
}

export function statedDigest(manifest: KubeObject, secrets: readonly Pattern[]): string {
  const open = withhold(manifest, secrets);
  // A reordered file usually costs one dry-run, but it would run an expired Job again.
  return digest(expires(manifest) ? sortKeys(open) : open);
}

const manifestDigests = new WeakMap<KubeObject, { readonly sensitive: Json; readonly digest: string }>();

export function manifestDigest({ manifest, sensitive }: Pick<Observed, "manifest" | "sensitive">): string {
  const known = manifestDigests.get(manifest);
  if (known && equal(known.sensitive, sensitive)) return known.digest;
  const made = statedDigest(manifest, sensitive);
  manifestDigests.set(manifest, { sensitive, digest: made });
  return made;
}

/** Whether the record's digest is that of this manifest, as it is or salted with the live object's UID. */
export function isDigestOf(
  recorded: string | undefined,
  stated: string,
  live: KubeObject | undefined,
): boolean {
  return recorded === stated || (live !== undefined && recorded === digest([live.metadata.uid, stated]));
}

/**
 * For a member that holds a copy of a value which history does not keep. Its plain digest would let the record's readers
 * test guesses. The record has only the last 48 of the UID's 122 random bits, and those who have the rest can read the copy.
 */
export function salted(seen: Fingerprint, written: KubeObject): Fingerprint {
  // An expired Job has no UID left to compare by.
  return expires(written) ? seen : { ...seen, manifest: digest([written.metadata.uid, seen.manifest]) };
}

function rulesText({ ignored, masked, autoscaler }: Observed, { mode, exact, managers }: Policy): string {
  const special = exact || managers || autoscaler || ignored.length + masked.length > 0;
  return special ? digest([mode, exact, managers, Boolean(autoscaler), ignored, masked]) : mode;
}

/** The `rules` of a member to which no `ignore`, `mask` or `managers` setting applied. */
export function textsWithoutRules(): string[] {
  return (["set", "merge"] as const).flatMap((mode) => [
    mode,
    ...[undefined, false, true].flatMap((exact) =>
      [false, true].map((scaled) => digest([mode, exact, undefined, scaled, [], []])),
    ),
  ]);
}

function versionOf({ metadata }: KubeObject): string | undefined {
  return metadata.uid && metadata.resourceVersion && `${metadata.uid.slice(-12)}:${metadata.resourceVersion}`;
}

/** The object without what status updates move. A list's items come without their kind, so that goes too. */
export function fieldsOf(object: KubeObject, resource: Resource): Json {
  const { apiVersion: _version, kind: _kind, ...fields } = contentOf(withoutStatusNotes(object), resource);
  return fields;
}

/** Everything that a plan depends on: the fields, and who owns them. */
export function contentDigest(object: KubeObject, resource: Resource): string {
  const owners = entriesOf(object)
    .filter(({ subresource }) => subresource !== "status")
    .map(({ time: _time, ...entry }) => stringifyJson(entry))
    .sort();
  return digest([object.metadata.uid, fieldsOf(object, resource), owners]);
}

/** The Deployment controller writes its revision annotation through the status subresource. */
function withoutStatusNotes(object: KubeObject): KubeObject {
  const shares = ["metadata", "annotations"].reduce(descend, sharesOf(object));
  const isNote = (key: string): boolean => {
    const owners = ownersOf(descend(shares, key));
    return owners.length > 0 && owners.every(({ subresource }) => subresource === "status");
  };
  const annotations = Object.entries(object.metadata.annotations ?? {}).filter(([key]) => !isNote(key));
  return withMetadata(object, { annotations: Object.fromEntries(annotations) });
}

/** `settled` is the object at a moment when running the same manifest again would have changed nothing. */
export function fingerprint(
  observed: Observed,
  policy: Policy,
  settled: KubeObject | undefined,
): Fingerprint {
  const stated = { manifest: manifestDigest(observed), rules: rulesText(observed, policy) };
  if (!settled) return stated;
  const open = withLive(observed, settled).sensitive.length === 0;
  return {
    ...stated,
    version: versionOf(settled),
    content: open ? contentDigest(settled, observed.resource) : undefined,
  };
}

export function isSameManifest(observed: Observed, policy: Policy, seen: Fingerprint | undefined): boolean {
  return (
    seen?.rules === rulesText(observed, policy) &&
    isDigestOf(seen.manifest, manifestDigest(observed), observed.live)
  );
}

/** Whether the record proves that a dry-run would find nothing to change. */
export function isUnchanged(observed: Observed, policy: Policy, seen: Fingerprint | undefined): boolean {
  const { live, adopting, sensitive: secrets } = observed;
  if (!live || adopting || !seen?.version || !isSameManifest(observed, policy, seen)) return false;
  const untouched = seen.version === versionOf(live);
  if (secrets.length === 0) return untouched || seen.content === contentDigest(live, observed.resource);
  return (
    untouched &&
    secretsMatch(withoutYieldedFields(applyConfiguration(observed, policy), observed, live), live, secrets)
  );
}
