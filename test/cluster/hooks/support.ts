// Hooks for tests, and what stands in for the pods that would run them.
import { setTimeout as sleep } from "node:timers/promises";
import { type Loose, list, patchStatus } from "../../support/cluster.js";

export const helmHook = (events: string, more = {}) => ({
  annotations: {
    "helm.sh/hook": events,
    ...Object.fromEntries(Object.entries(more).map(([key, value]) => [`helm.sh/hook-${key}`, value])),
  },
});

export const argoHook = (events: string, more = {}) => ({
  annotations: {
    "argocd.argoproj.io/hook": events,
    ...Object.fromEntries(Object.entries(more).map(([key, value]) => [`argocd.argoproj.io/${key}`, value])),
  },
});

export const generated = (object: Loose): Loose => ({
  ...object,
  metadata: { ...object.metadata, name: undefined, generateName: object.metadata.name },
});

/** The Job controller takes a second for each step, so it is told to leave these to `runJobs`. */
export const job = (name: string, metadata = {}, image = "passes"): Loose => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, ...metadata },
  spec: {
    managedBy: "example.com/test",
    template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } },
  },
});

function endOf(fails: boolean) {
  const now = new Date().toISOString().replace(/\.\d+/, "");
  const types = fails ? ["FailureTarget", "Failed"] : ["SuccessCriteriaMet", "Complete"];
  const conditions = types.map((type) => ({ type, status: "True", reason: "Test" }));
  return { startTime: now, conditions, ...(!fails && { completionTime: now }) };
}

/** Ends each new Job of the namespace, and fails those whose image is `fails`. `take` gives their names in order. */
export function runJobs(namespace: string, onTestFinished, beforeEnd: (job: Loose) => unknown = () => {}) {
  const [seen, names] = [new Set<string>(), [] as string[]];
  let running = true;
  const loop = (async () => {
    for (; running; await sleep(80))
      for (const each of await list({ apiVersion: "batch/v1", kind: "Job", namespace })) {
        if (seen.has(each.metadata.uid)) continue;
        seen.add(each.metadata.uid);
        names.push(each.metadata.name);
        await beforeEnd(each);
        await patchStatus(each, endOf(each.spec.template.spec.containers[0].image === "fails"));
      }
  })();
  onTestFinished(() => {
    running = false;
    return loop;
  });
  return { take: () => names.splice(0) };
}

export const jobsIn = async (namespace: string): Promise<string[]> =>
  (await list({ apiVersion: "batch/v1", kind: "Job", namespace }))
    .map(({ metadata }) => metadata.name)
    .sort();

/** `pre-install migrate`, with the state if there is one. */
export const hooksOf = ({ hooks }: Loose): string[] =>
  hooks.map(({ event, name, state }) => [event, name, state].filter(Boolean).join(" "));
