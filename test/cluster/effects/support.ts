import type { Loose } from "../../support/cluster.js";
import { workload } from "../safety/support.js";

export const MODES = ["set", "merge"] as const;

/** `restart Deployment/web`, sorted. */
export const effects = (plan: Loose, type?: string): string[] =>
  plan.effects
    .filter((effect: Loose) => effect.type === (type ?? effect.type))
    .map((effect: Loose) => `${type ? "" : `${effect.type} `}${effect.kind}/${effect.name}`)
    .sort();

export const reasonOf = (plan: Loose, type: string, name: string): string =>
  plan.effects.find((effect: Loose) => effect.type === type && effect.name === name)?.reason;

/** A workload with more in its `spec`, its one `container`, its `pod` spec or its pods' `labels`. */
export function app(
  name: string,
  { kind = "Deployment", metadata, spec, container, pod, labels }: Loose = {},
) {
  const made = workload(kind, name, metadata, spec, container);
  const { template } = made.spec;
  made.spec.template = {
    metadata: { labels: { ...template.metadata.labels, ...labels } },
    spec: { ...template.spec, ...pod },
  };
  return made;
}

export const object = (
  apiVersion: string,
  kind: string,
  name: string,
  body: Loose = {},
  metadata = {},
): Loose => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...body,
});

export const inNamespace = (namespace: string, each: Loose): Loose => ({
  ...each,
  metadata: { ...each.metadata, namespace },
});
