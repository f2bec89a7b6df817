// The rows of the README's comparison. A cell says what was seen in the cluster or the output, never what is expected.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Finished } from "../run.js";
import type { Contender } from "./contenders.js";
import type { Live, Trial } from "./trial.js";

export interface Case {
  readonly title: string;
  /** The tools that the case applies to, by default all. */
  readonly only?: readonly Contender["name"][];
  readonly run: (trial: Trial) => Promise<string>;
}

const core = (kind: string, name: string, rest: object = {}): object => ({
  apiVersion: "v1",
  kind,
  metadata: { name },
  ...rest,
});

const configMaps = (count: number, prefix = "item"): object[] =>
  Array.from({ length: count }, (_, index) =>
    core("ConfigMap", `${prefix}-${index}`, { data: { key: "value" } }),
  );

function deployment(image: string, container: object = {}): object {
  const labels = (): object => ({ app: "web" });
  const containers = [{ name: "web", image, ...container }];
  const template = { metadata: { labels: labels() }, spec: { containers } };
  const spec = { selector: { matchLabels: labels() }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec };
}

const claimSpec = (storage: string, storageClassName?: string): object => ({
  accessModes: ["ReadWriteOnce"],
  resources: { requests: { storage } },
  ...(storageClassName && { storageClassName }),
});

function statefulSet(claim: object): object {
  const labels = (): object => ({ app: "db" });
  const spec = {
    selector: { matchLabels: labels() },
    serviceName: "db",
    template: {
      metadata: { labels: labels() },
      spec: { containers: [{ name: "db", image: "postgres:17" }] },
    },
    volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
  };
  return { apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "db" }, spec };
}

interface Container {
  readonly image: string;
  readonly env?: readonly unknown[];
}

async function liveContainer(trial: Trial): Promise<Container> {
  type Deployment = Live & { spec: { template: { spec: { containers: Container[] } } } };
  const [web] = await trial.list<Deployment>(`/apis/apps/v1/namespaces/${trial.namespace}/deployments`);
  const container = web?.spec.template.spec.containers[0];
  if (!container) throw new Error("The Deployment is gone.");
  return container;
}

/** The words for a run that left something as it was. */
function leftAlone({ code, stdout, stderr }: Finished, quietly: string): string {
  if (code === 0) return quietly;
  return /conflict/i.test(stdout + stderr) ? "stops with a conflict" : "stops";
}

/** Deploys the input as a chart, which trueup reads only through a config. */
function deployChart(trial: Trial, objects: readonly object[]): Promise<Finished> {
  if (trial.tool.name !== "trueup") return trial.deploy(objects);
  const target = { stack: `${trial.namespace}/app`, sources: [{ helm: "./chart", release: "app" }] };
  writeFileSync(join(trial.home, "trueup.yaml"), JSON.stringify({ version: 1, targets: { target } }));
  trial.write(objects);
  return trial.run(["sync", "--yes"]);
}

async function renameNodePortService(trial: Trial): Promise<string> {
  const service = (name: string, nodePort?: number): object =>
    core("Service", name, {
      spec: { type: "NodePort", ports: [{ port: 80, ...(nodePort && { nodePort }) }] },
    });
  // The server chooses the port, so that it is a free one.
  await trial.given([...configMaps(3), service("web-old")]);
  const path = "jsonpath={.spec.ports[0].nodePort}";
  const port = Number(await trial.byHand("get", "service", "web-old", "-o", path));
  await trial.given([...configMaps(3), service("web-old", port)]);

  const renamed = [...configMaps(3), service("web-new", port)];
  const isRenamed = async (): Promise<boolean> => `${await trial.names("services", "web-")}` === "web-new";
  const { stdout, stderr } = await trial.deploy(renamed);
  if (await isRenamed()) return "renames it";
  const offered = /--allow (([\w-]+)=\S+)/.exec(stdout + stderr);
  await trial.deploy(renamed, [...trial.tool.noWait, ...(offered ? [`--allow=${offered[1]}`] : [])]);
  if (!(await isRenamed())) return "fails, also when repeated";
  return offered ? `renames it, with \`--allow ${offered[2]}\`` : "fails, and works when repeated";
}

async function raiseVolumeSize(trial: Trial): Promise<string> {
  const name = trial.namespace;
  const expandable = { provisioner: "example.com/disk", allowVolumeExpansion: true };
  const volume = {
    accessModes: ["ReadWriteOnce"],
    capacity: { storage: "1Gi" },
    storageClassName: name,
    csi: { driver: "disk.example.com", volumeHandle: name },
    claimRef: { namespace: trial.namespace, name: "data-db-0" },
  };
  const items = [
    { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name }, ...expandable },
    core("PersistentVolume", name, { spec: volume }),
  ];
  writeFileSync(join(trial.home, "storage.json"), JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await trial.byHand("create", "-f", "storage.json");
  try {
    await trial.given([statefulSet(claimSpec("1Gi", name))]);
    for (const state of ["create", "jsonpath={.status.phase}=Bound"])
      await trial.byHand("wait", "pvc/data-db-0", `--for=${state}`, "--timeout=2m");
    await trial.byHand("wait", "pod/db-0", "--for=create", "--timeout=2m");
    const podUid = (): Promise<string> =>
      trial.byHand("get", "pod/db-0", "--ignore-not-found", "-o", "jsonpath={.metadata.uid}");
    const before = await podUid();

    const { code } = await trial.deploy([statefulSet(claimSpec("2Gi", name))]);
    const size = await trial.byHand(
      "get",
      "pvc/data-db-0",
      "-o",
      "jsonpath={.spec.resources.requests.storage}",
    );
    if (size.trim() !== "2Gi") return code === 0 ? "leaves the claim as it is" : "fails";
    return `grows the claim, and ${(await podUid()) === before ? "keeps" : "replaces"} the pod`;
  } finally {
    await trial.byHand("delete", "-f", "storage.json", "--wait=false");
  }
}

const cutTo = (count: number) => async (trial: Trial) => {
  await trial.given(configMaps(20));
  const result = await trial.deploy(configMaps(count));
  const deleted = 20 - (await trial.names("configmaps", "item-")).length;
  return deleted > 0 ? `deletes ${deleted}` : leftAlone(result, "deletes nothing");
};

export const CASES: readonly Case[] = [
  {
    title: "Shows a field diff, then asks",
    async run(trial) {
      await trial.given([deployment("nginx:1.27")]);
      const { screen, asks } = await trial.screenOfDeploy([deployment("nginx:1.28")]);
      if (!asks) return "no";
      if (!screen.includes("nginx:1.28")) return "asks, with no diff";
      return trial.tool.fields.length > 0 ? `yes, with \`${trial.tool.fields.join(" ")}\`` : "yes";
    },
  },
  {
    title: "One invalid object among 20 valid ones",
    async run(trial) {
      const invalid = core("Service", "invalid", { spec: { ports: [{ port: 70_000 }] } });
      const { stdout, stderr } = await trial.deploy(configMaps(20).toSpliced(10, 0, invalid));
      if (!(stdout + stderr).includes("70000"))
        throw new Error(`The port was not refused:\n${stdout}${stderr}`);
      return `writes ${(await trial.names("configmaps", "item-")).length || "nothing"}`;
    },
  },
  {
    title: "A volume claim leaves the files",
    async run(trial) {
      const spec = claimSpec("1Gi");
      await trial.given([...configMaps(3), core("PersistentVolumeClaim", "data", { spec })]);
      const result = await trial.deploy(configMaps(3));
      const left = await trial.names("persistentvolumeclaims", "data");
      return left.length === 0 ? "deletes it" : leftAlone(result, "keeps it");
    },
  },
  {
    title: "A Namespace with someone else's ConfigMap leaves the files",
    async run(trial) {
      const name = `${trial.namespace}-shared`;
      await trial.given([...configMaps(3), core("Namespace", name)]);
      await trial.byHand("create", "configmap", "theirs", "-n", name);
      const result = await trial.deploy(configMaps(3));
      const left = await trial.list(`/api/v1/namespaces?fieldSelector=metadata.name%3D${name}`);
      return left.length === 0 ? "deletes both" : leftAlone(result, "keeps both");
    },
  },
  {
    title: "A ConfigMap that a Deployment reads leaves the files",
    async run(trial) {
      const rest = [
        ...configMaps(3),
        deployment("nginx:1.27", { envFrom: [{ configMapRef: { name: "used" } }] }),
      ];
      await trial.given([...rest, core("ConfigMap", "used")]);
      const result = await trial.deploy(rest);
      const left = await trial.names("configmaps", "used");
      return left.length === 0 ? "deletes it" : leftAlone(result, "keeps it");
    },
  },
  { title: "The input is cut from 20 objects to 18", run: cutTo(18) },
  { title: "… to 5", run: cutTo(5) },
  { title: "… to none", run: cutTo(0) },
  {
    title: "An image was changed by hand",
    async run(trial) {
      await trial.given([deployment("nginx:1.27")]);
      await trial.byHand("set", "image", "deployment/web", "web=nginx:edited");
      const result = await trial.deploy([deployment("nginx:1.27")]);
      return (await liveContainer(trial)).image === "nginx:1.27"
        ? "restores it"
        : leftAlone(result, "keeps it");
    },
  },
  {
    title: "A variable was added by hand",
    async run(trial) {
      await trial.given([deployment("nginx:1.27")]);
      await trial.byHand("set", "env", "deployment/web", "DEBUG=1");
      const result = await trial.deploy([deployment("nginx:1.27")]);
      return (await liveContainer(trial)).env ? leftAlone(result, "keeps it") : "removes it";
    },
  },
  { title: "A Service with a fixed `nodePort` is renamed", run: renameNodePortService },
  { title: "A StatefulSet's volume size is raised", run: raiseVolumeSize },
  {
    title: "A changed Secret in the preview",
    async run(trial) {
      const [before, after] = ["first-password", "second-password"];
      const secret = (password: string): object => core("Secret", "login", { stringData: { password } });
      await trial.given([secret(before)]);
      trial.write([secret(after)]);
      const { stdout, stderr } = await trial.run(trial.tool.preview(trial));
      if (!stdout.includes("login")) throw new Error(`The preview lacks the Secret:\n${stdout}${stderr}`);
      const shows = (value: string): boolean =>
        [value, btoa(value)].some((form) => (stdout + stderr).includes(form));
      const shown = Object.entries({ old: before, new: after }).flatMap(([age, value]) =>
        shows(value) ? age : [],
      );
      return shown.length === 0 ? "hidden" : `shows the ${shown.join(" and the ")} value`;
    },
  },
  {
    title: "The next run after `kill -9`",
    async run(trial) {
      const wanted = configMaps(10);
      const added = (): Promise<string[]> => trial.names("configmaps", "added-");
      await trial.given(wanted);
      await trial.killedDeploy(
        [...configMaps(3, "added"), ...wanted],
        async () => (await added()).length > 0,
      );
      let start = "runs at once";
      if ((await trial.deploy(wanted)).code !== 0) {
        const { recover, noWait } = trial.tool;
        if (recover?.first) await trial.run(recover.first(trial));
        if (!recover || (await trial.deploy(wanted, [...noWait, ...(recover.flags ?? [])])).code !== 0)
          return "refused";
        start = `refused ${recover.how}`;
      }
      return `${start}; ${(await added()).length > 0 ? "leaves" : "no"} orphans`;
    },
  },
  {
    title: "A rollout never gets ready",
    async run(trial) {
      await trial.given([deployment("nginx:1.27")]);
      const { wait } = trial.tool;
      const { code } = await trial.deploy([deployment("nginx:1.28")], wait);
      if (code === 0) return "does not wait";
      const outcome = (await liveContainer(trial)).image === "nginx:1.27" ? "rolls back" : "fails";
      const flags = wait.filter((flag) => !flag.includes("timeout"));
      return flags.length > 0 ? `${outcome}, with \`${flags.join(" ")}\`` : outcome;
    },
  },
  {
    title: "A chart has a hook",
    only: ["trueup", "Helm"],
    async run(trial) {
      const metadata = { name: "hook", annotations: { "helm.sh/hook": "pre-install" } };
      const result = await deployChart(trial, [...configMaps(1), core("ConfigMap", "hook", { metadata })]);
      return (await trial.names("configmaps", "hook")).length > 0 ? "runs it" : leftAlone(result, "skips it");
    },
  },
  {
    title: "A chart's random password, on a second run",
    only: ["trueup", "Helm"],
    async run(trial) {
      const secret = core("Secret", "login", { stringData: { password: "{{ randAlphaNum 16 }}" } });
      const passwordAfterDeploy = async (): Promise<string> => {
        const { code, stdout, stderr } = await deployChart(trial, [secret]);
        if (code !== 0) throw new Error(`The deploy failed:\n${stdout}${stderr}`);
        return atob(await trial.byHand("get", "secret/login", "-o", "jsonpath={.data.password}"));
      };
      const first = await passwordAfterDeploy();
      if (!/^\w{16}$/.test(first)) throw new Error("The chart has generated no password.");
      return (await passwordAfterDeploy()) === first ? "keeps it" : "replaces it";
    },
  },
];
