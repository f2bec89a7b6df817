import { TrueupError } from "../core/errors.js";
import { textAt } from "../core/objects/json.js";
import { unless } from "./api-error.js";
import { type Address, Client } from "./client.js";
import type { Connection } from "./transport.js";

const NAMESPACES: Address["resource"] = {
  apiVersion: "v1",
  kind: "Namespace",
  plural: "namespaces",
  namespaced: false,
};

export async function namespaceUid(client: Client, name: string): Promise<string | undefined> {
  return (await unless([403], client.get({ resource: NAMESPACES, namespace: "", name })))?.metadata.uid;
}

/** Kubernetes has no id of its own. By custom it is this namespace's, which cannot be deleted. */
export function clusterUid(connection: Connection): Promise<string | undefined> {
  return namespaceUid(new Client(connection), "kube-system");
}

export async function checkCluster(client: Client, expected: string): Promise<void> {
  const { context } = client.connection;
  const actual = await namespaceUid(client, "kube-system");
  if (actual === expected) return;
  const found = actual
    ? `is cluster ${actual}`
    : "may not get the namespace kube-system, whose UID tells clusters apart";
  throw new TrueupError(
    "blocked",
    `this run is pinned to cluster ${expected}, but context ${context} ${found}`,
  );
}

/** Who the server takes us for. */
export async function userName(client: Client): Promise<string> {
  const resource = {
    apiVersion: "authentication.k8s.io/v1",
    kind: "SelfSubjectReview",
    plural: "selfsubjectreviews",
    namespaced: false,
  };
  const review = await client
    .create({ resource, namespace: "" }, { apiVersion: resource.apiVersion, kind: resource.kind })
    .catch(() => undefined);
  return textAt(review, "status", "userInfo", "username") ?? "unknown";
}
