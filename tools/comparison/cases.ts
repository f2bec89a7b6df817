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

function deployment(image: string): object {
  const labels = (): object => ({ app: "web" });
  const template = { metadata: { labels: labels() }, spec: { containers: [{ name: "web", image }] } };
  const spec = { selector: { matchLabels: labels() }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec };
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
      const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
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
      const objects = [...configMaps(1), core("ConfigMap", "hook", { metadata })];
      const target = { stack: `${trial.namespace}/app`, sources: [{ helm: "./chart", release: "app" }] };
      writeFileSync(join(trial.home, "trueup.yaml"), JSON.stringify({ version: 1, targets: { target } }));
      trial.write(objects);
      const result = await (trial.tool.name === "trueup"
        ? trial.run(["sync", "--yes"])
        : trial.deploy(objects));
      return (await trial.names("configmaps", "hook")).length > 0 ? "runs it" : leftAlone(result, "skips it");
    },
  },
];
