import { randomUUID } from "node:crypto";
import { createReadStream, statSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Access, send } from "./access.js";

export const CONTROLLER_USER = "system:kube-controller-manager";

export const auditPolicy = (unaudited: readonly string[] = []): object => ({
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    // readAudit's marker.
    { level: "Metadata", users: ["admin"], nonResourceURLs: ["/version"] },
    { level: "None", users: ["system:apiserver", CONTROLLER_USER, ...unaudited] },
    // Whether a delete is a dry-run is in its body.
    { level: "Request", verbs: ["delete", "deletecollection"] },
    { level: "Metadata" },
  ],
});

interface Audited extends Access {
  readonly auditLog: string;
}

export interface AuditedRequest {
  readonly user: string;
  /** get, list, watch, create, update, patch, delete or deletecollection. */
  readonly verb: string;
  readonly uri: string;
  readonly resource?: string;
  readonly subresource?: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly code?: number;
  readonly dryRun: boolean;
  /** It asks to store or delete something for real. Access reviews store nothing. */
  readonly write: boolean;
}

interface AuditEvent {
  readonly stage: string;
  readonly verb: string;
  readonly requestURI: string;
  readonly user: { readonly username: string };
  readonly objectRef?: Pick<AuditedRequest, "resource" | "subresource" | "namespace" | "name"> & {
    apiGroup?: string;
  };
  readonly responseStatus?: { readonly code: number };
  readonly requestObject?: { readonly dryRun?: readonly string[] };
}

const WRITES = ["create", "update", "patch", "delete", "deletecollection"];
const REVIEW_GROUPS = ["authorization.k8s.io", "authentication.k8s.io"];

function toRequest(event: AuditEvent): AuditedRequest {
  const { verb, requestURI: uri, requestObject } = event;
  const { resource, subresource, namespace, name, apiGroup = "" } = event.objectRef ?? {};
  // A delete with a body ignores its query.
  const dryRun = requestObject ? requestObject.dryRun !== undefined : /[?&]dryRun=All\b/.test(uri);
  const write = WRITES.includes(verb) && !dryRun && !REVIEW_GROUPS.includes(apiGroup);
  const code = event.responseStatus?.code;
  return {
    user: event.user.username,
    verb,
    uri,
    resource,
    subresource,
    namespace,
    name,
    code,
    dryRun,
    write,
  };
}

/** A watch is logged when it starts and again when it ends. */
function endsWatch(event: AuditEvent): boolean {
  return event.verb === "watch" && event.stage === "ResponseComplete";
}

/** The log's present end, to read on from. */
export function auditPosition(plane: Audited): number {
  return statSync(plane.auditLog).size;
}

/** The requests that `user` has had answered since `start`, in order. */
export async function readAudit(plane: Audited, user: string, start: number): Promise<AuditedRequest[]> {
  // The server logs a request after answering it, so read up to a later request of our own.
  const marker = randomUUID();
  await send(plane, "GET", `/version?marker=${marker}`);
  for (let attempt = 0; attempt < 100; attempt++) {
    await sleep(50);
    const log = await text(createReadStream(plane.auditLog, { start }));
    if (!log.includes(marker)) continue;
    // The first and last pieces may be parts of lines that were being written.
    const lines = log.slice(0, log.indexOf(marker)).split("\n").slice(0, -1);
    return lines
      .filter((line) => line.startsWith('{"kind":"Event"') && line.includes(user))
      .map((line): AuditEvent => JSON.parse(line))
      .filter((event) => event.user.username === user && !endsWatch(event))
      .map(toRequest);
  }
  throw new Error(`The audit log ${plane.auditLog} has stopped growing.`);
}
