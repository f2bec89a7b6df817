import { generateKeyPairSync, randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { PLANE_PACKAGES, programsFolder } from "../programs/folder.js";
import { type Access, kubeconfigText, send } from "./access.js";
import { auditPolicy, CONTROLLER_USER } from "./audit.js";
import { type KeyPair, newAuthority, servingCertificate } from "./certificates.js";
import { freePort } from "./loopback.js";
import { Processes } from "./processes.js";

/** A running control plane as plain data, with access as the user `admin`. */
export interface PlaneInfo extends Access {
  readonly credentials: { readonly token: string };
  readonly directory: string;
  readonly kubeconfig: string;
  readonly auditLog: string;
  /** Signs the server's certificate, and client certificates that the server accepts. */
  readonly authority: KeyPair;
  /** The server's certificate, which is good for any server on loopback. */
  readonly serving: KeyPair;
}

export interface ControlPlane extends PlaneInfo {
  /** Ends the programs and removes the directory. That also happens however this process ends. */
  stop(): Promise<void>;
}

export interface PlaneOptions {
  /** Garbage collection, namespace deletion, Endpoints, aggregated roles and so on. On by default. */
  readonly controllerManager?: boolean;
  readonly apiServerArgs?: readonly string[];
  /** Users whose requests stay out of the audit log. */
  readonly unaudited?: readonly string[];
  /** The servers' whole environment, by default empty. */
  readonly env?: NodeJS.ProcessEnv;
  /** The folder with the programs, by default the pinned ones. */
  readonly programs?: string;
}

/** Starts etcd, kube-apiserver and kube-controller-manager on free loopback ports. */
export async function startControlPlane(options: PlaneOptions = {}): Promise<ControlPlane> {
  const programs = options.programs ?? (await programsFolder(PLANE_PACKAGES));
  for (let attempt = 1; ; attempt++) {
    const processes = new Processes(options.env);
    try {
      const info = await boot(processes, programs, options);
      return { ...info, stop: () => processes.stop() };
    } catch (error) {
      await processes.stop();
      // Something else can take a port between our finding it free and the program binding it.
      if (attempt === 3 || !String(error).includes("address already in use")) throw error;
    }
  }
}

async function startEtcd(processes: Processes, programs: string): Promise<string> {
  const client = `http://127.0.0.1:${await freePort()}`;
  const peer = `http://127.0.0.1:${await freePort()}`;
  const args = [
    "--data-dir=etcd",
    "--unsafe-no-fsync",
    `--listen-client-urls=${client}`,
    `--advertise-client-urls=${client}`,
    `--listen-peer-urls=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
  ];
  await processes.start(programs, "etcd", args, async () => (await fetch(`${client}/health`)).ok);
  return client;
}

async function boot(processes: Processes, programs: string, options: PlaneOptions): Promise<PlaneInfo> {
  const { directory } = processes;
  const write = (name: string, content: string | Buffer): string => {
    writeFileSync(join(directory, name), content, { mode: 0o600 });
    return join(directory, name);
  };
  const etcd = await startEtcd(processes, programs);

  const authority = await newAuthority();
  const serving = await servingCertificate(authority);
  const caFile = write("ca.crt", authority.cert);
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const signingKey = write("service-accounts.key", privateKey.export({ type: "sec1", format: "pem" }));
  const token = randomUUID();
  const controllerToken = randomUUID();
  const tokens = `${token},admin,admin,system:masters\n${controllerToken},${CONTROLLER_USER},controllers,system:masters\n`;
  const port = await freePort();
  const access = { server: `https://127.0.0.1:${port}`, ca: authority.cert, credentials: { token } };
  const auditLog = join(directory, "audit.log");
  const serves = async (path: string): Promise<boolean> => (await send(access, "GET", path)).status === 200;

  const apiServerArgs = [
    `--etcd-servers=${etcd}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    `--secure-port=${port}`,
    "--endpoint-reconciler-type=none",
    // Without this the server dials the cluster IPs of webhooks and APIServices, which are not on this machine.
    "--enable-aggregator-routing=true",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged=true",
    `--tls-cert-file=${write("server.crt", serving.cert)}`,
    `--tls-private-key-file=${write("server.key", serving.key)}`,
    `--client-ca-file=${caFile}`,
    `--token-auth-file=${write("tokens.csv", tokens)}`,
    "--authorization-mode=RBAC",
    `--service-account-issuer=${access.server}`,
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    `--audit-policy-file=${write("audit-policy.json", JSON.stringify(auditPolicy(options.unaudited)))}`,
    `--audit-log-path=${auditLog}`,
    // In megabytes. Readers keep positions in the log, so it must not rotate.
    "--audit-log-maxsize=100000",
    ...(options.apiServerArgs ?? []),
  ];
  await processes.start(
    programs,
    "kube-apiserver",
    apiServerArgs,
    async () => (await serves("/readyz")) && serves("/api/v1/namespaces/default"),
  );

  if (options.controllerManager ?? true) {
    const kubeconfig = kubeconfigText({ ...access, credentials: { token: controllerToken } });
    const args = [
      `--kubeconfig=${write("controllers.kubeconfig", kubeconfig)}`,
      "--secure-port=0",
      "--leader-elect=false",
      `--root-ca-file=${caFile}`,
      `--service-account-private-key-file=${signingKey}`,
      // It creates this folder, by default under /usr.
      "--flex-volume-plugin-dir=volume-plugins",
      "--kube-api-qps=500",
      "--kube-api-burst=1000",
    ];
    await processes.start(programs, "kube-controller-manager", args, async () => {
      // The `edit` role grants nothing until a controller has aggregated it.
      const edit = await send(access, "GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/edit");
      const aggregated = ["secrets", "controllerrevisions"].every((resource) =>
        edit.text.includes(`"${resource}"`),
      );
      return aggregated && serves("/api/v1/namespaces/default/serviceaccounts/default");
    });
  }
  const kubeconfig = write("kubeconfig", kubeconfigText(access));
  return { ...access, directory, kubeconfig, auditLog, authority, serving };
}
