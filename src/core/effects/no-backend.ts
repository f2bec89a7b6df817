import { equal, listAt, numberAt, own, textAt } from "../objects/json.js";
import { groupKind, type KubeObject } from "../objects/object.js";
import type { Reference } from "../rules/references.js";
import type { EffectContext, EffectRule } from "./context.js";
import { type Finding, nameIn, quotable, referencesIn, type Transition } from "./effect.js";
import { emptiedServices, losingLabels, podsIn, selectorOf, servicesAtRisk } from "./selected-pods.js";

const ROUTES = [
  "Ingress.networking.k8s.io",
  ...["HTTP", "GRPC", "TLS", "TCP", "UDP"].map((protocol) => `${protocol}Route.gateway.networking.k8s.io`),
];

/** An ExternalName Service leads to any port. */
export function hasPort(service: KubeObject | undefined, port: Reference["port"]): boolean {
  if (!service) return false;
  if (port === undefined || textAt(service, "spec", "type") === "ExternalName") return true;
  return listAt(service, "spec", "ports").some((each) =>
    [own(each, "port"), own(each, "name")].includes(port),
  );
}

/** Whether the plan takes away the Service or the port that a route leads to. */
export function losesBackend(route: Transition, { to, port }: Reference, context: EffectContext): boolean {
  const service = ROUTES.includes(groupKind(route.ref)) && groupKind(to) === "Service" && context.get(to);
  return Boolean(service && hasPort(service.before, port) && !hasPort(service.after, port));
}

function shrinkingServices(context: EffectContext): Transition[] {
  return context.changedOf("Service").filter(({ before, after }) => {
    const ports = listAt(before, "spec", "ports").flatMap((each) => [
      numberAt(each, "port"),
      textAt(each, "name"),
    ]);
    return before && (!after || ports.some((port) => !hasPort(after, port)));
  });
}

function brokenRoutes(context: EffectContext): Finding[] {
  const routes = shrinkingServices(context).length > 0 ? context.all : [];
  return routes
    .filter(({ ref }) => ROUTES.includes(groupKind(ref)))
    .flatMap((route) =>
      referencesIn(route.after)
        .filter((reference) => losesBackend(route, reference, context))
        .map(({ to, port }) => {
          const loss = context.get(to)?.after
            ? `no longer has port ${quotable(`${port}`, route)}`
            : "is deleted";
          return { object: route, reason: `its ${nameIn(route, to)} ${loss}` };
        }),
    );
}

export const noBackend: EffectRule = {
  type: "no-backend",
  reads: (context) => [
    // A route would hold its Service.
    ...shrinkingServices(context)
      .filter(({ key }) => !context.input.holdable?.has(key))
      .flatMap(({ ref: { namespace } }) => ROUTES.map((kind) => ({ kind, namespace, others: true }))),
    ...losingLabels(context).map(({ ref: { namespace } }) => ({ kind: "Service", namespace, others: true })),
    ...servicesAtRisk(context).map(({ ref }) => podsIn(ref.namespace)),
  ],
  find: (context) => [
    ...emptiedServices(context).map((service) => ({
      object: service,
      reason: equal(selectorOf(service.before), selectorOf(service.after))
        ? "no pod that it selects will be left"
        : "it selects pods now, and its new selector matches none",
    })),
    ...brokenRoutes(context),
  ],
};
