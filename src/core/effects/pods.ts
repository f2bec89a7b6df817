// The pods that are dry-run in place of those that a workload's controller would create.

import { groupBy } from "../collections.js";
import {
  dig,
  isList,
  isObject,
  type Json,
  listAt,
  mapValues,
  own,
  stringifyJson,
  textAt,
} from "../objects/json.js";
import { probeName } from "../objects/marks.js";
import { type KubeObject, kindOf, type StringMap } from "../objects/object.js";
import { enforcedIn, violationsOf } from "../rules/pod-security.js";
import { DAEMON_SET, POD_MAKERS, podCountOf, templateIn, wantsPods } from "../rules/rollouts.js";
import type { EffectContext } from "./context.js";
import { isUpdated, type Transition } from "./effect.js";
import { changesTemplate } from "./restart.js";

export interface TrialPod {
  readonly workload: Transition;
  readonly pod: KubeObject;
  /** It differs from the real pod, since that names an account or a class that the plan has yet to create. */
  readonly altered: boolean;
  /** The level of Pod Security that the plan gives the namespace, and that a dry-run is therefore not judged by. */
  readonly level: string | undefined;
}

/** Up to this many workloads each get a pod, since a policy may judge pods by any field. */
const FEW_WORKLOADS = 16;

/** Admission refuses a pod that names one of these before it exists, and then checks nothing else. */
const LOOKUPS = [
  { fields: ["serviceAccountName", "serviceAccount"], group: "", kind: "ServiceAccount", namespaced: true },
  { fields: ["priorityClassName"], group: "scheduling.k8s.io", kind: "PriorityClass", namespaced: false },
  { fields: ["runtimeClassName"], group: "node.k8s.io", kind: "RuntimeClass", namespaced: false },
];

const JOB_LABELS = ["job-name", "batch.kubernetes.io/job-name"];
const LABELS_ADDED_BY = new Map([
  ["Deployment", ["pod-template-hash"]],
  ["StatefulSet", ["controller-revision-hash", "statefulset.kubernetes.io/pod-name"]],
  ["DaemonSet", ["controller-revision-hash"]],
  ["Job", JOB_LABELS],
  ["CronJob", JOB_LABELS],
]);

/** Whether the change makes the controller create pods that it would not have created anyway. */
function startsPods(workload: Transition): boolean {
  const { before, after } = workload;
  if (!after || !wantsPods(after)) return false;
  if (!isUpdated(workload) || !wantsPods(before) || changesTemplate(workload)) return true;
  return kindOf(after) !== DAEMON_SET && podCountOf(after) > podCountOf(before);
}

function trialPod(workload: Transition, context: EffectContext): TrialPod | [] {
  const { after, ref } = workload;
  const template = templateIn(after);
  const stated = own(template, "spec");
  if (!after || !isObject(stated)) return [];
  const absent = LOOKUPS.filter(({ fields, group, kind, namespaced }) =>
    fields.some((field) => {
      const named = { group, kind, namespace: namespaced ? ref.namespace : "", name: `${stated[field]}` };
      return context.get(named)?.planned?.action === "create";
    }),
  ).flatMap(({ fields }) => fields);
  const claims = listAt(after, "spec", "volumeClaimTemplates").map((claim) =>
    textAt(claim, "metadata", "name"),
  );
  const volumes = [
    ...claims.map((name) => ({ name, persistentVolumeClaim: { claimName: `${name}-${ref.name}-0` } })),
    ...listAt(stated, "volumes").filter((volume) => !claims.includes(textAt(volume, "name"))),
  ];
  // A policy may refuse pods that bear no sign of a controller.
  const kind = { Deployment: "ReplicaSet", CronJob: "Job" }[ref.kind] ?? ref.kind;
  const uid = "00000000-0000-0000-0000-000000000000";
  const metadata = {
    labels: {
      ...(dig(template, "metadata", "labels") as StringMap | undefined),
      ...Object.fromEntries((LABELS_ADDED_BY.get(ref.kind) ?? []).map((key) => [key, "trueup-probe"])),
    },
    generateName: `${probeName(ref.name)}-`,
    annotations: dig(template, "metadata", "annotations") as StringMap | undefined,
    name: probeName(ref.name),
    namespace: ref.namespace,
    ownerReferences: [{ apiVersion: after.apiVersion, kind, name: ref.name, uid, controller: true }],
  };
  const spec = { ...mapValues(stated, (value, key) => (absent.includes(key) ? undefined : value)), volumes };
  const namespace = context.namespaceNamed(ref.namespace);
  const level = enforcedIn(namespace?.after);
  return {
    workload,
    pod: { apiVersion: "v1", kind: "Pod", metadata, spec },
    altered: absent.length > 0,
    level: level === enforcedIn(namespace?.before) ? undefined : level,
  };
}

export function trialPods(context: EffectContext): TrialPod[] {
  return context
    .changedOf(...POD_MAKERS)
    .filter(startsPods)
    .flatMap((workload) => trialPod(workload, context));
}

/**
 * The pods that are worth a dry-run. A namespace that does not exist yet cannot be asked about its rules. A pod
 * that its level would refuse is sent to `default` instead, to see whether a mutating policy puts it right.
 */
export function podsToSend(context: EffectContext): TrialPod[] {
  return trialPods(context).flatMap((trial) => {
    const { pod, level, workload } = trial;
    if (!context.isNew(workload.ref.namespace)) return trial;
    if (!level || violationsOf(pod, level).length === 0 || !isObject(pod.spec)) return [];
    const spec = mapValues(pod.spec, (value, key) => (key.startsWith("serviceAccount") ? undefined : value));
    return { ...trial, pod: { ...pod, metadata: { ...pod.metadata, namespace: "default" }, spec } };
  });
}

const PER_APPLICATION = ["name", "secretName", "claimName", "value", "args", "command", "key", "path"];

/** A pod without the names and settings that tell one application from another, and that Kubernetes does not judge. */
function shapeOf({ metadata: { namespace, labels, annotations }, spec }: KubeObject): string {
  const bare = (value: Json, key = ""): Json | undefined => {
    if (key === "hostPath" || key === "securityContext") return value;
    if (PER_APPLICATION.includes(key)) return undefined;
    if (isList(value)) return value.map((item) => bare(item) ?? null);
    return isObject(value) ? mapValues(value, bare) : value;
  };
  const rest = mapValues(isObject(spec) ? spec : {}, (value, key) =>
    key.startsWith("serviceAccount") ? undefined : bare(value, key),
  );
  return stringifyJson([namespace, Object.keys(labels ?? {}), annotations, rest]);
}

/** Groups in which a first pod that is accepted answers for the rest. */
export function alikePods(trials: readonly TrialPod[]): [TrialPod, ...TrialPod[]][] {
  if (trials.length <= FEW_WORKLOADS) return trials.map((trial) => [trial]);
  return [...groupBy(trials, ({ pod }) => shapeOf(pod)).values()];
}
