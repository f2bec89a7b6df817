// What a Helm release consists of, read from the revisions that Helm stores.

import { gunzipSync } from "node:zlib";
import { loadAll } from "js-yaml";
import type { Client } from "../../cluster/client.js";
import type { Discovery } from "../../cluster/discovery.js";
import { uniqueBy } from "../../core/collections.js";
import { inputError, TrueupError } from "../../core/errors.js";
import { isObject, type Json, listAt, parseJson, textAt } from "../../core/objects/json.js";
import { describe, groupOf, type KubeObject, keyOf, refOf } from "../../core/objects/object.js";
import type { PruneCandidate } from "../../core/plan/snapshot.js";
import { HELM } from "../../core/rules/markers.js";
import type { ObjectId } from "../../engine/observe/reader.js";
import { findLabelled } from "../../inventory/label-selector.js";

/** Far above what fits into a Secret at the ratio that YAML compresses by. */
const MAX_BYTES = 256 * 1024 * 1024;
const DRIVERS = ["Secret", "ConfigMap"];

/** The objects in which Helm keeps a release's revisions. */
export async function findRevisions(
  client: Client,
  discovery: Discovery,
  name: string,
  namespace: string,
): Promise<readonly PruneCandidate[]> {
  if (!/^[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?$/.test(name))
    throw inputError(`"${name}" is not the name of a Helm release`);
  const kinds = DRIVERS.flatMap((kind) => discovery.preferred({ group: "", kind }) ?? []);
  const { found, refusals } = await findLabelled(client, kinds, [namespace], `owner=helm,name=${name}`);
  if (refusals.length > 0) throw new TrueupError("server", refusals);
  const revisions = found.filter(({ live }) => live.metadata.name.startsWith(`${HELM.revision}${name}.v`));
  const latest = revisions
    .map(({ live }) => live.metadata.labels ?? {})
    .toSorted((a, b) => Number(a.version) - Number(b.version))
    .at(-1);
  const release = `Helm release ${namespace}/${name}`;
  if (!latest) throw inputError(`there is no ${release}. Give its namespace with -n.`);
  if (/^(pending|uninstalling)/.test(latest.status ?? "")) {
    throw inputError(`${release} is ${latest.status}. Let Helm finish, or roll it back.`);
  }
  return revisions;
}

function documentsIn(revision: KubeObject): Json[] {
  const stored = textAt(revision, "data", "release") ?? "";
  const encoded = revision.kind === "Secret" ? Buffer.from(stored, "base64").toString() : stored;
  try {
    const bytes = gunzipSync(Buffer.from(encoded, "base64"), { maxOutputLength: MAX_BYTES });
    const release = parseJson(bytes.toString());
    if (!isObject(release)) throw new Error("not a release");
    // Helm accepts a key twice, so this has to as well.
    const documents = loadAll(textAt(release, "manifest") ?? "", { json: true });
    return (documents as Json[]).flatMap((document) => [document, ...listAt(document, "items")]);
  } catch {
    // The parser's own words would quote the manifest, which can hold Secrets.
    throw inputError(`${describe(refOf(revision))} is not a Helm revision that can be read`);
  }
}

interface RenderedObject extends ObjectId {
  /** The chart's own value for the label that Helm overwrites, in the last revision that has the object. */
  readonly managedBy: string | null;
}

/** What any of the revisions rendered. A failed upgrade leaves objects of two of them behind. */
export function renderedBy(
  revisions: readonly PruneCandidate[],
  home: string,
  discovery: Discovery,
): RenderedObject[] {
  const objects = revisions
    .toSorted((a, b) => Number(a.live.metadata.labels?.version) - Number(b.live.metadata.labels?.version))
    .flatMap(({ live }) => documentsIn(live))
    .flatMap((document): RenderedObject | [] => {
      const type = {
        group: groupOf(textAt(document, "apiVersion") ?? ""),
        kind: textAt(document, "kind") ?? "",
      };
      const [resource, name] = [discovery.preferred(type), textAt(document, "metadata", "name")];
      if (!resource && discovery.isUnavailable(type.group))
        throw new TrueupError(
          "server",
          `the release has a ${type.kind}, whose API group ${type.group} is unavailable`,
        );
      if (!resource || !name) return [];
      const namespace = resource.namespaced ? textAt(document, "metadata", "namespace") || home : "";
      const managedBy = textAt(document, "metadata", "labels", HELM.managedBy) ?? null;
      return { resource, ref: { ...type, namespace, name }, managedBy };
    });
  return uniqueBy(objects, ({ ref }) => keyOf(ref));
}
