import { TrueupError } from "../core/errors.js";
import { dig, type Json, type JsonObject, listAt, textAt } from "../core/objects/json.js";
import type { StringMap } from "../core/objects/object.js";
import { ApiError, attempt, unless } from "./api-error.js";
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

export async function namespaceLabels(client: Client, name: string): Promise<StringMap | undefined> {
  return (await unless([403], client.get({ resource: NAMESPACES, namespace: "", name })))?.metadata.labels;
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

/** A plan and its run both ask, and share the answer. */
const users = new WeakMap<Connection, User>();

interface User {
  readonly name: string;
  readonly groups: readonly string[];
}

export async function userName(client: Client): Promise<string> {
  return (await userOf(client)).name;
}

/** Who the server takes us for. */
export async function userOf(client: Client): Promise<User> {
  const known = users.get(client.connection);
  if (known) return known;
  const resource = {
    apiVersion: "authentication.k8s.io/v1",
    kind: "SelfSubjectReview",
    plural: "selfsubjectreviews",
    namespaced: false,
  };
  const review = await client
    .create({ resource, namespace: "" }, { apiVersion: resource.apiVersion, kind: resource.kind })
    .catch(() => undefined);
  const info = dig(review, "status", "userInfo");
  const user = { name: textAt(info, "username") ?? "unknown", groups: listAt(info, "groups").map(String) };
  if (review) users.set(client.connection, user);
  return user;
}

/** The authorizer's verdict on a request of this user. There is none if the review itself is refused. */
export async function reviewAccess(
  client: Client,
  resourceAttributes: JsonObject,
): Promise<Json | undefined> {
  const [apiVersion, kind] = ["authorization.k8s.io/v1", "SelfSubjectAccessReview"];
  const resource = { apiVersion, kind, plural: "selfsubjectaccessreviews", namespaced: false };
  const review = await attempt(
    client.create({ resource, namespace: "" }, { apiVersion, kind, spec: { resourceAttributes } }),
  );
  return review instanceof ApiError ? undefined : review.status;
}
