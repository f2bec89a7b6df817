import { dig, entries, equal, listAt, numberAt, textAt } from "../objects/json.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { API_SERVICE, CRD } from "./kinds.js";
import { rollout } from "./readiness/argo-rollouts.js";
import { postgresBackup, postgresCluster, postgresObject } from "./readiness/cloudnative-pg.js";
import { compositeDefinition, crossplanePackage, reconciledHealth } from "./readiness/crossplane.js";
import { gateway, gatewayClass, route } from "./readiness/gateway-api.js";
import {
  conditionIf,
  conditionOf,
  failed,
  type Health,
  isStale,
  progressing,
  type ReadinessRule,
  ready,
  UNSEEN,
  wordsOf,
} from "./readiness/health.js";
import { pod } from "./readiness/pods.js";
import { monitoringConfig, monitoringWorkload } from "./readiness/prometheus-operator.js";
import { daemonSet, deployment, job, replicaSet, statefulSet } from "./readiness/workloads.js";

export type RuleOf = (object: KubeObject) => ReadinessRule;

/** The conventions that kstatus set for kinds that it does not know. */
const conventional: ReadinessRule = {
  check(object, start) {
    const reconciling = conditionIf(object, "Reconciling", "True");
    const stalled = conditionIf(object, "Stalled", "True");
    const readiness = conditionOf(object, "Ready");
    if ([reconciling, stalled, readiness].some((condition) => isStale(condition, object))) return UNSEEN;
    if (reconciling) return progressing(wordsOf(reconciling));
    if (stalled) {
      // With no generation on it, a stall that was there from the start may be the one that our write cures.
      const dated = [stalled, object.status].some((at) => numberAt(at, "observedGeneration") !== undefined);
      const inherited = !dated && start && equal(stalled, conditionOf(start, "Stalled"));
      return (inherited ? progressing : failed)(wordsOf(stalled));
    }
    const reconciled = reconciledHealth(object);
    if (reconciled) return reconciled;
    if (!readiness) return ready("exists");
    return textAt(readiness, "status") === "True" ? ready("ready") : progressing(wordsOf(readiness));
  },
};

function once(object: KubeObject, type: string): Health {
  const condition = conditionOf(object, type);
  if (textAt(condition, "status") === "True") return ready(type.toLowerCase());
  return progressing(condition ? wordsOf(condition) : `not ${type.toLowerCase()} yet`);
}

const definition: ReadinessRule = {
  check(object) {
    const conflict = conditionIf(object, "NamesAccepted", "False");
    if (!conflict) return once(object, "Established");
    // The condition carries no generation, but it quotes the name, which the spec may have given up since.
    const names = entries(dig(object, "spec", "names")).flatMap(([, value]) => value);
    const current = names.some((name) => textAt(conflict, "message")?.includes(`"${name}"`));
    return (current ? failed : progressing)(wordsOf(conflict));
  },
  remains: ["Terminating"],
};

const claim: ReadinessRule = {
  check(object) {
    const phase = textAt(object, "status", "phase");
    if (phase === "Lost") return failed("its volume is lost");
    return phase === "Bound" ? ready("bound") : progressing("not bound to a volume");
  },
  betweenWaves: (object) =>
    textAt(object, "status", "phase") === "Pending" ? ready("may be bound by a later object") : undefined,
  bindingClass(object) {
    const placed =
      object.metadata.annotations?.["volume.kubernetes.io/selected-node"] ??
      textAt(object, "spec", "volumeName");
    return placed ? undefined : textAt(object, "spec", "storageClassName");
  },
  normalEvents: true,
};

const service: ReadinessRule = {
  check(object) {
    if (textAt(object, "spec", "type") !== "LoadBalancer") return ready("exists");
    const address = listAt(object, "status", "loadBalancer", "ingress")
      .map((ingress) => textAt(ingress, "ip") || textAt(ingress, "hostname"))
      .find(Boolean);
    return address ? ready(`at ${address}`) : progressing("its load balancer has no address");
  },
};

const namespace: ReadinessRule = {
  ...conventional,
  remains: [
    "NamespaceContentRemaining",
    "NamespaceFinalizersRemaining",
    "NamespaceDeletionDiscoveryFailure",
    "NamespaceDeletionGroupVersionParsingFailure",
    "NamespaceDeletionContentFailure",
  ],
};

const rows = (group: string, kinds: string, rule: ReadinessRule): [string, ReadinessRule][] =>
  kinds.split(" ").map((kind) => [`${kind}.${group}`, rule]);

const RULES: ReadonlyMap<string, ReadinessRule> = new Map([
  ["Deployment.apps", deployment],
  ["StatefulSet.apps", statefulSet],
  ["DaemonSet.apps", daemonSet],
  ["ReplicaSet.apps", replicaSet],
  ["ReplicationController", replicaSet],
  ["Job.batch", job],
  ["Pod", pod],
  ["Service", service],
  ["PersistentVolumeClaim", claim],
  ["Namespace", namespace],
  ["PodDisruptionBudget.policy", { ...conventional, observed: true }],
  [CRD, definition],
  [API_SERVICE, { check: (object) => once(object, "Available") }],
  ["Rollout.argoproj.io", rollout],
  ["GatewayClass.gateway.networking.k8s.io", gatewayClass],
  ...rows("gateway.networking.k8s.io", "Gateway ListenerSet", gateway),
  ...rows("gateway.networking.k8s.io", "HTTPRoute GRPCRoute TLSRoute TCPRoute UDPRoute", route),
  ...rows("monitoring.coreos.com", "Prometheus PrometheusAgent Alertmanager ThanosRuler", monitoringWorkload),
  ...rows(
    "monitoring.coreos.com",
    "ServiceMonitor PodMonitor Probe ScrapeConfig PrometheusRule AlertmanagerConfig",
    monitoringConfig,
  ),
  ["Cluster.postgresql.cnpg.io", postgresCluster],
  ["Backup.postgresql.cnpg.io", postgresBackup],
  ...rows("postgresql.cnpg.io", "Database DatabaseRole Publication Subscription", postgresObject),
  ...rows("pkg.crossplane.io", "Provider Configuration Function", crossplanePackage),
  ["CompositeResourceDefinition.apiextensions.crossplane.io", compositeDefinition],
]);

export function readinessRule(object: KubeObject): ReadinessRule {
  return RULES.get(kindOf(object)) ?? conventional;
}

export function healthOf(object: KubeObject, ruleOf?: RuleOf): Health {
  return healthDuring(object, { ruleOf });
}

/** Health during a wait. `start` is the object when the wait began, which shows what conditions are left over. */
export function healthDuring(
  object: KubeObject,
  wait: {
    readonly start?: KubeObject;
    readonly rewritten?: boolean;
    readonly betweenWaves?: boolean;
    readonly ruleOf?: RuleOf;
  },
): Health {
  const rule = (wait.ruleOf ?? readinessRule)(object);
  const outcome = rule.outcome?.(object);
  if (outcome) return outcome;
  if (object.metadata.deletionTimestamp) return failed("it is being deleted");
  const unobserved = rule.observed && !numberAt(object, "status", "observedGeneration");
  if (!rule.checksGeneration && (unobserved || isStale(object.status, object))) return UNSEEN;
  return (wait.betweenWaves && rule.betweenWaves?.(object)) || rule.check(object, wait.start, wait.rewritten);
}

/** What keeps a deleted object in the cluster. */
export function whyLingering(object: KubeObject): string {
  const { finalizers = [] } = object.metadata;
  const held = `held by the ${finalizers.length === 1 ? "finalizer" : "finalizers"} ${finalizers.join(", ")}`;
  const remains = (readinessRule(object).remains ?? []).flatMap((type) => {
    const condition = conditionIf(object, type, "True");
    return condition ? wordsOf(condition) : [];
  });
  return [...(finalizers.length > 0 ? [held] : []), ...remains].join("; ") || "still terminating";
}
