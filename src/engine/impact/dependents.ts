import { mapPool, unique } from "../../core/collections.js";
import type { KubeObject } from "../../core/objects/object.js";
import { contentKinds, type ImpactContext, type Listing, listAll } from "./listing.js";

const FEW_NAMESPACES = 3;
/** Few users may list every kind. Operators put what cannot be made again into Secrets, so those must be seen. */
const REQUIRED = "secrets";

/**
 * Everything that these objects could own, since the server has no index from an owner to its dependents.
 * A namespaced object owns only in its namespace.
 */
export async function withinReachOf(
  owners: readonly KubeObject[],
  { client, discovery }: ImpactContext,
): Promise<Pick<Listing, "items" | "unknown">> {
  const namespaces = unique(owners.map(({ metadata }) => metadata.namespace ?? ""));
  const everywhere = namespaces.includes("");
  const kinds = contentKinds(discovery).filter(({ namespaced }) => namespaced || everywhere);
  const wide = (everywhere || namespaces.length > FEW_NAMESPACES) && (await listAll(client, kinds, ""));
  const listings =
    wide && (everywhere || !wide.forbidden.includes(REQUIRED))
      ? [wide]
      : await mapPool(namespaces, 1, (namespace) => listAll(client, kinds, namespace));
  const unknown = listings.flatMap(({ unknown, forbidden }) =>
    unknown.filter((kind) => kind === REQUIRED || !forbidden.includes(kind)),
  );
  return { items: listings.flatMap(({ items }) => items), unknown: unique(unknown) };
}
