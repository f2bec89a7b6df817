// Runs one script under kubectl and under trueup, each in a namespace of its own.
import { files, type Result, toYaml, trueup } from "../../support/cli.js";
import { freshNamespace, kubectl, list } from "../../support/cluster.js";
import type { Loose } from "../../support/objects.js";

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
export const PART_OF = "applyset.kubernetes.io/part-of";

export const object = (apiVersion: string, kind: string, name: string, rest: Loose = {}): Loose => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { name, ...rest.metadata },
});

export const configMap = (name: string, data: Loose = { a: "1" }, metadata: Loose = {}): Loose =>
  object("v1", "ConfigMap", name, { data, metadata });

export const secret = (name: string, content: Loose): Loose => object("v1", "Secret", name, content);

export const service = (name: string, spec: Loose = {}): Loose =>
  object("v1", "Service", name, { spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec } });

export const claim = (name: string): Loose =>
  object("v1", "PersistentVolumeClaim", name, {
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });

export const deployment = (name: string, container: Loose = {}, spec: Loose = {}): Loose =>
  object("apps/v1", "Deployment", name, {
    spec: {
      replicas: 0,
      selector: { matchLabels: { app: name } },
      template: {
        metadata: { labels: { app: name } },
        spec: { containers: [{ name: "main", image: "web:1", ...container }] },
      },
      ...spec,
    },
  });

export const amended = (each: Loose, metadata: Loose): Loose => ({
  ...each,
  metadata: { ...each.metadata, ...metadata },
});

/** One tool in one namespace. In a command line, NS stands for that namespace. */
export interface Side {
  readonly tool: "kubectl" | "trueup";
  readonly namespace: string;
  readonly results: Result[];
  /** Runs the tool, with objects on stdin. They add `-f -`. */
  run(line: string | string[], objects?: Loose[], more?: Extra): Promise<Result>;
  /** The same with kubectl, whichever the tool is. */
  kubectl(line: string, objects?: Loose[]): Promise<Result>;
  /** The objects with the label that `-l set=NS` selects, which no other test uses. */
  labelled(...objects: Loose[]): Loose[];
}

interface Extra {
  readonly folder?: Parameters<typeof files>[0];
  readonly env?: NodeJS.ProcessEnv;
  readonly as?: { kubeconfig: string };
}

export async function sideFor(tool: Side["tool"], given?: string): Promise<Side> {
  const namespace = given ?? (await freshNamespace());
  const results: Result[] = [];
  const invoke = async (
    program: Side["tool"],
    line: string | string[],
    objects?: Loose[],
    more: Extra = {},
  ) => {
    const cwd = more.folder && files(more.folder);
    const words = (Array.isArray(line) ? line : line.split(" ")).map((word) =>
      word.replaceAll("NS", namespace),
    );
    const args = objects ? [...words, "-f", "-"] : words;
    const stdin = objects && toYaml(objects).replaceAll(/\bNS\b/g, namespace);
    const options = { stdin, cwd, as: more.as, env: { KUBECTL_APPLYSET: "true", ...more.env } };
    const result = await (program === "kubectl"
      ? kubectl(args, { ...options, check: false })
      : trueup(args, options));
    results.push(result as Result);
    return result as Result;
  };
  return {
    tool,
    namespace,
    results,
    run: (line, objects, more) => invoke(tool, line, objects, more),
    kubectl: (line, objects) => invoke("kubectl", line, objects),
    labelled: (...objects) =>
      objects.map((each) => amended(each, { labels: { set: "NS", ...each.metadata.labels } })),
  };
}

/** Takes out what differs between any two runs. */
export function steady(text: string, namespace: string): string {
  return text
    .replaceAll(namespace, "NS")
    .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "UID")
    .replace(/\d{4}-\d\d-\d\d[T ][\d:.]+(Z| [-+]\d{4})/g, "TIME")
    .replace(/(resourceVersion"?: ?)"\d+"/g, "$1VERSION")
    .replace(/\S*\/(LIVE|MERGED)-\w+/g, "$1")
    .replace(/applyset-[\w-]{43}-v1/g, "ID")
    .replace(/kubectl\/v[\w.+$:%-]+/g, "kubectl/VERSION")
    .replace(/\b10(\.\d+){3}\b/g, "ADDRESS");
}

const KINDS = ["ConfigMap", "Secret", "Service", "Deployment", "Role"];

/** The namespace's objects, without what controllers and the server keep for themselves. */
export async function contents(namespace: string, kinds = KINDS): Promise<Loose[]> {
  const lists = await Promise.all(kinds.map((kind) => list({ kind, namespace })));
  const objects = lists.flat().flatMap(({ status: _, metadata, ...rest }: Loose) => {
    if (metadata.name === "kube-root-ca.crt") return [];
    const { "deployment.kubernetes.io/revision": __, ...annotations } = metadata.annotations ?? {};
    // A Secret's annotation differs on purpose.
    if (rest.kind === "Secret" && annotations[LAST_APPLIED]) annotations[LAST_APPLIED] = "present";
    const { name, labels, finalizers, deletionTimestamp } = metadata;
    return { ...rest, metadata: { name, labels, annotations, finalizers, deletionTimestamp } };
  });
  return JSON.parse(steady(JSON.stringify(objects), namespace));
}

export async function namesIn(namespace: string, kind = "ConfigMap"): Promise<string[]> {
  return (await contents(namespace, [kind])).map(({ metadata }) => metadata.name);
}

/** Runs a script under each tool, and gives what each printed and left. */
export function underBoth(script: (side: Side) => Promise<unknown>) {
  const under = async (tool: Side["tool"]) => {
    const side = await sideFor(tool);
    await script(side);
    const runs = side.results.map(({ code, stdout }) => ({ code, stdout: steady(stdout, side.namespace) }));
    const stderr = side.results.map((result) => result.stderr).join("");
    return { seen: { runs, cluster: await contents(side.namespace) }, stderr, side };
  };
  return Promise.all([under("kubectl"), under("trueup")]);
}
