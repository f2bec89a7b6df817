// A chart that looks its password up, or else generates one, generates it twice on an install: once for the Secret,
// and once for the pods' checksum of that Secret. The next run would correct the checksum and restart the pods.

import { orNothing } from "../../../core/errors.js";
import { normalize } from "../../../core/objects/normalize.js";
import type { ChartCluster } from "./cluster.js";
import { documentsFrom, objectsIn } from "./outline.js";

const CHECKSUM = /^( +["']?[\w./-]{0,253}checksum[\w./-]{0,253}["']?: ["']?)[0-9a-f]{32,128}(?=["']?\r?$)/gim;

/** The cluster once it has the output's Secrets that `lookup` missed. Undefined if no checksum can depend on one. */
export function withOwnSecrets(
  cluster: ChartCluster,
  output: string,
  missed: readonly string[],
  home: string,
): ChartCluster | undefined {
  if (missed.length === 0 || output.search(CHECKSUM) < 0) return undefined;
  const secrets = new Map(
    [...documentsFrom(output, "templates")]
      .filter((document) => /\bkind: ["']?Secret\b/.test(document))
      .flatMap(objectsIn)
      .filter(({ apiVersion, kind }) => apiVersion === "v1" && kind === "Secret")
      .flatMap((secret) => {
        const namespace = secret.metadata.namespace || home;
        const path = `/api/v1/namespaces/${namespace}/secrets/${secret.metadata.name}`;
        const stored = orNothing(() => normalize(secret, { subresources: [] }, namespace));
        return stored && missed.includes(path) ? [[path, stored] as const] : [];
      }),
  );
  if (secrets.size === 0) return undefined;
  return { ...cluster, read: async (path) => secrets.get(path) ?? cluster.read(path) };
}

/** The output with the checksums of a later one, if both have the same checksums in the same order. */
export function withChecksumsOf(later: string, output: string): string {
  const keysIn = (text: string): string => [...text.matchAll(CHECKSUM)].map(([, key]) => key).join("\n");
  if (keysIn(later) !== keysIn(output)) return output;
  const lines = later.match(CHECKSUM) ?? [];
  let index = 0;
  return output.replace(CHECKSUM, (line) => lines[index++] ?? line);
}
