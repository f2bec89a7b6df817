import { type Json, textAt } from "../objects/json.js";

/** Operators decrypt these kinds in the cluster, so their objects are deployed as they are. */
const DECRYPTED_IN_CLUSTER = ["SopsSecret", "GlobalSopsSecret"];

export function isDecryptedInCluster(document: Json): boolean {
  return DECRYPTED_IN_CLUSTER.includes(textAt(document, "kind") ?? "");
}
