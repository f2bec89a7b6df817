// What keeps a deleted object from going, and the command that frees it.

import type { Client } from "../../cluster/client.js";
import { discover } from "../../cluster/discovery.js";
import { PODS } from "../../cluster/resources.js";
import { listAt, textAt } from "../../core/objects/json.js";
import { describe, type KubeObject, kindOf, refOf } from "../../core/objects/object.js";
import { definedBy, definesKind, isContainer } from "../../core/rules/kinds.js";
import { conditionIf } from "../../core/rules/readiness/health.js";
import { ifReadable, listIfReadable } from "./diagnose.js";

/** Kubernetes' own controllers remove these as soon as they may. */
const OWN_FINALIZER = /^(foregroundDeletion|orphan|kubernetes\.io\/|customresourcecleanup\.)/;
const MAX_NAMED = 3;

/** The object as kubectl's arguments. Some kinds allow almost any name. */
function argumentsFor(object: KubeObject): string {
  const { name, namespace } = object.metadata;
  const word = /^[\w.:@-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
  return `${kindOf(object).toLowerCase()} ${word}${namespace ? ` -n ${namespace}` : ""}`;
}

const hasForeignFinalizer = ({ metadata }: KubeObject): boolean =>
  (metadata.finalizers ?? []).some((each) => !OWN_FINALIZER.test(each));

function skipFinalizers(object: KubeObject): string {
  return `kubectl patch ${argumentsFor(object)} --type=merge -p '{"metadata":{"finalizers":null}}'`;
}

async function contentsOf(client: Client, container: KubeObject): Promise<KubeObject[]> {
  const remaining = textAt(conditionIf(container, "NamespaceContentRemaining", "True"), "message") ?? "";
  const names = [...remaining.matchAll(/([^\s,]+?)\.? has \d+ resource/g)].map(([, name = ""]) => name);
  const discovery = names.length > 0 ? await ifReadable(client, discover(client)) : undefined;
  const kinds = [
    ...definedBy(container).slice(0, 1),
    ...names.flatMap((name) => discovery?.named(name) ?? []),
  ];
  const namespace = definesKind(container) ? "" : container.metadata.name;
  const lists = await Promise.all(
    kinds.map((resource) => listIfReadable(client, { resource, namespace }, {})),
  );
  return lists.flat();
}

export async function whatHolds(client: Client, object: KubeObject): Promise<string[]> {
  const { namespace = "", name, finalizers = [] } = object.metadata;
  const isUser = (pod: KubeObject): boolean =>
    listAt(pod, "spec", "volumes").some(
      (volume) => textAt(volume, "persistentVolumeClaim", "claimName") === name,
    );
  const pods = finalizers.includes("kubernetes.io/pvc-protection")
    ? (await listIfReadable(client, { resource: PODS, namespace }, {})).filter(isUser)
    : [];
  const stuck = isContainer(object) ? (await contentsOf(client, object)).filter(hasForeignFinalizer) : [];
  const failure = textAt(conditionIf(object, "NamespaceDeletionDiscoveryFailure", "True"), "message") ?? "";
  const apis = [...failure.matchAll(/([-a-z0-9.]+)\/(v\w+):/g)].map(
    ([, group, version]) => `${version}.${group}`,
  );
  return [
    ...pods
      .slice(0, MAX_NAMED)
      .map((pod) => `${describe(refOf(pod))} uses it, until: kubectl delete ${argumentsFor(pod)}`),
    ...apis.map(
      (api) => `APIService ${api} is down, and if it will not come back: kubectl delete apiservice ${api}`,
    ),
    ...stuck
      .slice(0, MAX_NAMED)
      .map(
        (each) =>
          `${describe(refOf(each))} is in the way, and if its controller is gone for good: ${skipFinalizers(each)}`,
      ),
    ...(hasForeignFinalizer(object) ? [`if its controller is gone for good: ${skipFinalizers(object)}`] : []),
  ];
}
