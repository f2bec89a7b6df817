import { TrueupError } from "../core/errors.js";
import { dig, type Json, type JsonObject, listAt, textAt } from "../core/objects/json.js";
import type { KubeObject, Metadata } from "../core/objects/object.js";
import { ApiError, attempt, unless } from "./api-error.js";
import { Client } from "./client.js";
import type { Connection } from "./transport.js";

const NAMESPACES = { apiVersion: "v1", kind: "Namespace", plural: "namespaces", namespaced: false };

/** A Namespace's metadata, if it exists and the user may read it. */
export async function namespaceMetadata(client: Client, name: string): Promise<Metadata | undefined> {
  return (await unless([403], client.get({ resource: NAMESPACES, namespace: "", name })))?.metadata;
}

export async function namespaceUid(client: Client, name: string): Promise<string | undefined> {
  return (await namespaceMetadata(client, name))?.uid;
}

/** A cluster has no id. By custom the UID of kube-system serves as one, a namespace which cannot be deleted. */
export function clusterUid(connection: Connection): Promise<string | undefined> {
  return namespaceUid(new Client(connection), "kube-system");
}

export function whichCluster({ context }: Connection, uid: string | undefined): string {
  return `context ${context} ${uid ? `is cluster ${uid}` : "may not get the namespace kube-system, whose UID tells clusters apart"}`;
}

export async function checkCluster(client: Client, expected: string): Promise<void> {
  const actual = await namespaceUid(client, "kube-system");
  if (actual === expected) return;
  const found = whichCluster(client.connection, actual);
  throw new TrueupError("blocked", `this run is pinned to cluster ${expected}, but ${found}`);
}

/** A plan and its run both ask who the user is, and share the answer. */
const users = new WeakMap<Connection, Promise<KubeObject | undefined>>();

export interface User {
  readonly name: string;
  readonly groups: readonly string[];
}

/** Who the server takes us for. */
export async function userOf(client: Client): Promise<User> {
  const asking =
    users.get(client.connection) ??
    selfReview(client, "authentication.k8s.io/v1", "SelfSubjectReview").catch(
      () => void users.delete(client.connection),
    );
  users.set(client.connection, asking);
  const info = dig(await asking, "status", "userInfo");
  return { name: textAt(info, "username") ?? "unknown", groups: listAt(info, "groups").map(String) };
}

/** The authorizer's verdict on a request of this user. There is none if the review itself is refused. */
export async function reviewAccess(
  client: Client,
  resourceAttributes: JsonObject,
): Promise<Json | undefined> {
  const review = await attempt(
    selfReview(client, "authorization.k8s.io/v1", "SelfSubjectAccessReview", { resourceAttributes }),
  );
  return review instanceof ApiError ? undefined : review.status;
}

/** Asks the server a question about the user. A review is created like an object, but never stored. */
export function selfReview(
  client: Client,
  apiVersion: string,
  kind: string,
  spec?: JsonObject,
): Promise<KubeObject> {
  const resource = { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: false };
  return client.create({ resource, namespace: "" }, { apiVersion, kind, spec });
}
