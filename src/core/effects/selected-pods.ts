// Which Services select pods before a plan and none after it.

import { groupBy, unique } from "../collections.js";
import { dig, entries, equal, isObject, type JsonObject, mapValues, own, textAt } from "../objects/json.js";
import { groupKind, type KubeObject, type Ref } from "../objects/object.js";
import { isForOperator, mayProvide } from "../rules/providers.js";
import { CONTROLLER_LABELS, SERVING_KINDS, templateIn, wantsPods } from "../rules/rollouts.js";
import type { EffectContext } from "./context.js";
import type { Read, Transition } from "./effect.js";

type Labels = JsonObject;

export const podsIn = (namespace: string): Read => ({ kind: "Pod", namespace, metadataOnly: true });

/** Empty for a Service that selects nothing, as an ExternalName never does. */
export function selectorOf(service: KubeObject | undefined): Labels {
  const selector = dig(service, "spec", "selector");
  return isObject(selector) && textAt(service, "spec", "type") !== "ExternalName" ? selector : {};
}

/** The labels that the object gives its pods, if it is a pod or is to have some. */
function podLabels(object: KubeObject | undefined): Labels | undefined {
  const labels =
    object?.kind === "Pod" ? object.metadata.labels : dig(templateIn(object), "metadata", "labels");
  return isObject(labels) && wantsPods(object) ? labels : undefined;
}

const hasAll = (labels: Labels | undefined, required: Labels): boolean =>
  entries(required).every(([key, value]) => own(labels, key) === value);

/** Finds the items that have one of the given labels, without comparing each Service with each pod. */
function byLabel<T extends { ref: Ref }>(
  items: readonly T[],
  labelsOf: (item: T) => Labels | undefined,
): (namespace: string, labels: Labels) => T[] {
  const keys = (namespace: string, labels: Labels | undefined): string[] =>
    entries(labels).map(([key, value]) => `${namespace}/${key}=${value}`);
  const index = groupBy(
    items.flatMap((item) => keys(item.ref.namespace, labelsOf(item)).map((key) => ({ key, item }))),
    ({ key }) => key,
  );
  return (namespace, labels) =>
    keys(namespace, labels)
      .flatMap((key) => index.get(key) ?? [])
      .map(({ item }) => item);
}

/** The pods and workloads that go, stop, or drop one of their pods' labels. */
export function losingLabels(context: EffectContext): Transition[] {
  return context.changed.filter(({ before, after }) => {
    const labels = podLabels(before);
    return labels && !hasAll(podLabels(after), labels);
  });
}

/** The Services that may lose their pods, and that no template in the plan is sure to serve. */
export function servicesAtRisk(context: EffectContext): Transition[] {
  const losing = losingLabels(context);
  const reselecting = context
    .changedOf("Service")
    .filter(({ before, after }) => before && !equal(selectorOf(before), selectorOf(after)));
  const namespaces = unique([...losing, ...reselecting].map(({ ref }) => ref.namespace));
  if (namespaces.length === 0) return [];
  const [losers, servers] = [
    byLabel(losing, ({ before }) => podLabels(before)),
    byLabel(
      context.all.filter(({ key, planned }) => planned || context.input.live.has(key)),
      ({ after }) => podLabels(after),
    ),
  ];
  return namespaces
    .flatMap((namespace) => context.within(namespace, "Service"))
    .filter(({ ref, before, after }) => {
      const [was, is] = [selectorOf(before), selectorOf(after)];
      if (!after || entries(was).length === 0 || textAt(after, "spec", "type") === "ExternalName")
        return false;
      if (equal(was, is) && losers(ref.namespace, was).length === 0) return false;
      const stated = mapValues(is, (value, key) => (CONTROLLER_LABELS.includes(key) ? undefined : value));
      return !servers(ref.namespace, stated).some((each) => hasAll(podLabels(each.after), stated));
    });
}

/** Whether something else in the plan is to give the Service endpoints: its own, or an operator's pods. */
function isServedOtherwise({ ref, after }: Transition, context: EffectContext): boolean {
  const values = entries(selectorOf(after)).map(([, value]) => `${value}`);
  return context.changed.some(({ after: other }) => {
    if (other?.metadata.namespace !== ref.namespace) return false;
    if (values.length > 0)
      return isForOperator(other) && values.some((name) => mayProvide(other, { ...ref, name }));
    const slice = other.metadata.labels?.["kubernetes.io/service-name"];
    return (other.kind === "Endpoints" ? other.metadata.name : slice) === ref.name;
  });
}

export function emptiedServices(context: EffectContext): Transition[] {
  const services = servicesAtRisk(context).filter(({ ref }) => context.knows(podsIn(ref.namespace)));
  if (services.length === 0) return [];
  const pods = context.all.filter(({ ref }) => groupKind(ref) === "Pod");
  const workloads = context.all.filter(
    ({ planned, before }) => planned && before?.kind !== "Pod" && podLabels(before),
  );
  const makers = byLabel(workloads, ({ before }) => podLabels(before));
  const selectorIn = ({ before }: Transition): Labels => {
    const selector = dig(before, "spec", "selector", "matchLabels");
    return isObject(selector) ? selector : (podLabels(before) ?? {});
  };
  // A pod of a changed workload stands for its successor, which gets the same labels from controllers and operators.
  const labelsAfter = ({ ref, before, after }: Transition): Labels | undefined => {
    const labels = podLabels(after);
    const maker =
      labels && before?.metadata.ownerReferences?.length
        ? makers(ref.namespace, labels).find((each) => hasAll(labels, selectorIn(each)))
        : undefined;
    if (!labels || !maker) return labels;
    const [was, is] = [podLabels(maker.before), podLabels(maker.after)];
    return (
      is && { ...mapValues(labels, (value, key) => (own(was, key) === undefined ? value : undefined)), ...is }
    );
  };
  // A Job or a CronJob may have no pod now, whatever its template says.
  const serving = workloads.filter(({ ref }) => SERVING_KINDS.includes(groupKind(ref)));
  const later = new Map(pods.map((pod) => [pod, labelsAfter(pod)]));
  const [now, then] = [
    byLabel([...pods, ...serving], ({ before }) => podLabels(before)),
    byLabel(pods, (pod) => later.get(pod)),
  ];
  return services.filter((service) => {
    const [was, is, { namespace }] = [selectorOf(service.before), selectorOf(service.after), service.ref];
    return (
      now(namespace, was).some(({ before }) => hasAll(podLabels(before), was)) &&
      !then(namespace, is).some((pod) => hasAll(later.get(pod), is)) &&
      !isServedOtherwise(service, context)
    );
  });
}
