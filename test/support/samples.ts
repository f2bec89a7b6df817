// Small manifests, and a stack to run them in.
import { files, trueup } from "./cli.js";
import { freshNamespace, type Loose, list, uniqueName } from "./cluster.js";
import type { ProgramOptions } from "./programs.js";

export function configMap(name: string, data: object = { k: "v" }, metadata: object = {}) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data };
}

export function namespaceObject(name: string) {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name } };
}

export function deployment(
  name: string,
  image = "example.invalid/web:1",
  metadata: object = {},
  pod: object = {},
) {
  const template = {
    metadata: { labels: { app: name } },
    spec: { containers: [{ name: "main", image }], ...pod },
  };
  const spec = { selector: { matchLabels: { app: name } }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, ...metadata }, spec };
}

/** A custom kind in a group of its own. Each version has the given `spec` properties. */
export function customKind(group = `${uniqueName()}.example.com`) {
  const definition = (properties: object = { size: { type: "integer" } }, versions = ["v1"]) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } },
      })),
    },
  });
  const instance = (name: string, spec: object = { size: 1 }, version = "v1") => ({
    apiVersion: `${group}/${version}`,
    kind: "Widget",
    metadata: { name },
    spec,
  });
  return { group, definition, instance };
}

export const fileOf = (objects: readonly object[]): string => `${files({ "all.yaml": objects })}/all.yaml`;

/** `create ConfigMap a`, for each change in a command's JSON. */
export const actions = ({ json }: { json: Loose }): string[] =>
  json.changes.map((change: Loose) => `${change.action} ${change.kind} ${change.name}`);

/** A stack in a new namespace. `run` takes objects or a file's path. */
export async function freshStack() {
  const namespace = await freshNamespace();
  const stack = `${namespace}/s`;
  const argsFor = (verb: string, input: string | readonly object[], flags: readonly string[] = []) => [
    ...[verb, "-f", typeof input === "string" ? input : fileOf(input), "--stack", stack, "-o", "json"],
    ...(verb === "plan" ? [] : ["--yes"]),
    ...flags,
  ];
  return {
    namespace,
    stack,
    argsFor,
    run: (
      verb: string,
      input: string | readonly object[],
      flags?: readonly string[],
      options?: ProgramOptions,
    ) => trueup(argsFor(verb, input, flags), options),
    /** A command that needs no files. */
    ask: (words: readonly string[], options?: ProgramOptions) =>
      trueup([...words, "--stack", stack, "-o", "json"], options),
    names: async (kind = "ConfigMap") =>
      (await list({ kind, namespace }))
        .map(({ metadata }) => metadata.name)
        .filter((name) => name !== "kube-root-ca.crt"),
  };
}
