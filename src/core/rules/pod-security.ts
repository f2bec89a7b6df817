// The Pod Security Standards, for a level that the server cannot be asked about because it is not in force yet.

import { unique } from "../collections.js";
import { dig, entries, type Json, listAt, own, textAt } from "../objects/json.js";
import type { KubeObject } from "../objects/object.js";
import { parsePattern, valuesAt } from "../objects/pattern.js";

const ENFORCE = "pod-security.kubernetes.io/enforce";

/** `baseline:latest`, as the server's refusals have it. Nothing for a namespace without a level of its own. */
export function enforcedIn(namespace: KubeObject | undefined): string | undefined {
  const { [ENFORCE]: level, [`${ENFORCE}-version`]: version = "latest" } = namespace?.metadata.labels ?? {};
  return level && `${level}:${version}`;
}

interface Check {
  /** The server's name for it. */
  readonly name: string;
  /** The minor version of Kubernetes that brought it. */
  readonly since?: number;
  readonly fails: (pod: KubeObject) => boolean;
}

const at = (pod: KubeObject, path: string): Json[] => valuesAt(pod, [parsePattern(`spec.${path}`)]);
const containersOf = (pod: KubeObject): Json[] => [
  ...at(pod, "containers[*]"),
  ...at(pod, "initContainers[*]"),
];
const inContainers = (pod: KubeObject, path: string): Json[] =>
  ["containers", "initContainers"].flatMap((list) => at(pod, `${list}[*].${path}`));
const inContexts = (pod: KubeObject, path: string): Json[] => [
  ...at(pod, `securityContext.${path}`),
  ...inContainers(pod, `securityContext.${path}`),
];
const beyond = (values: readonly Json[], allowed: readonly Json[]): boolean =>
  values.some((value) => Boolean(value) && !allowed.includes(value));

/** Each container's setting, which falls back on the pod's. */
const settings = (pod: KubeObject, ...path: string[]): (Json | undefined)[] =>
  containersOf(pod).map(
    (each) => dig(each, "securityContext", ...path) ?? dig(pod, "spec", "securityContext", ...path),
  );

const isLinux = (pod: KubeObject): boolean => textAt(pod, "spec", "os", "name") !== "windows";
/** Newer servers let a pod in a user namespace be root there. */
const hasHostUsers = (pod: KubeObject): boolean => dig(pod, "spec", "hostUsers") !== false;

const words = (text: string): string[] => text.split(/\s+/);
const PROFILES = ["RuntimeDefault", "Localhost"];
const CAPABILITIES = words(`AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP
  SETGID SETPCAP SETUID SYS_CHROOT`);
const SELINUX_TYPES = words("container_t container_init_t container_kvm_t container_engine_t");
const SYSCTLS = [
  "kernel.shm_rmid_forced",
  ...words(`ip_local_port_range ip_local_reserved_ports ip_unprivileged_port_start ping_group_range tcp_syncookies
    tcp_fin_timeout tcp_keepalive_intvl tcp_keepalive_probes tcp_keepalive_time tcp_rmem tcp_wmem`).map(
    (name) => `net.ipv4.${name}`,
  ),
];
const VOLUME_KEYS = words(
  "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret",
);

const BASELINE: readonly Check[] = [
  {
    name: "forbidden AppArmor profile",
    fails: (pod) =>
      beyond(inContexts(pod, "appArmorProfile.type"), PROFILES) ||
      entries(pod.metadata.annotations).some(
        ([key, value]) =>
          key.startsWith("container.apparmor.security.beta.kubernetes.io/") &&
          !/^(runtime\/default$|localhost\/|$)/.test(`${value}`),
      ),
  },
  {
    name: "non-default capabilities",
    fails: (pod) => beyond(inContexts(pod, "capabilities.add[*]"), CAPABILITIES),
  },
  {
    name: "host namespaces",
    fails: (pod) => ["hostNetwork", "hostPID", "hostIPC"].some((key) => at(pod, key).includes(true)),
  },
  { name: "hostPath volumes", fails: (pod) => at(pod, "volumes[*].hostPath").some(Boolean) },
  { name: "hostPort", fails: (pod) => inContainers(pod, "ports[*].hostPort").some(Boolean) },
  { name: "privileged", fails: (pod) => inContexts(pod, "privileged").includes(true) },
  {
    name: "procMount",
    fails: (pod) => hasHostUsers(pod) && beyond(inContexts(pod, "procMount"), ["Default"]),
  },
  {
    name: "seLinuxOptions",
    fails: (pod) =>
      beyond(inContexts(pod, "seLinuxOptions.type"), SELINUX_TYPES) ||
      ["user", "role"].some((key) => inContexts(pod, `seLinuxOptions.${key}`).some(Boolean)),
  },
  {
    name: "seccompProfile",
    since: 19,
    fails: (pod) => beyond(inContexts(pod, "seccompProfile.type"), PROFILES),
  },
  { name: "forbidden sysctls", fails: (pod) => beyond(inContexts(pod, "sysctls[*].name"), SYSCTLS) },
  { name: "hostProcess", fails: (pod) => inContexts(pod, "windowsOptions.hostProcess").includes(true) },
];

const RESTRICTED: readonly Check[] = [
  {
    name: "allowPrivilegeEscalation != false",
    since: 8,
    fails: (pod) =>
      isLinux(pod) && settings(pod, "allowPrivilegeEscalation").some((value) => value !== false),
  },
  {
    name: "unrestricted capabilities",
    since: 22,
    fails: (pod) =>
      isLinux(pod) &&
      (beyond(inContexts(pod, "capabilities.add[*]"), ["NET_BIND_SERVICE"]) ||
        settings(pod, "capabilities").some((each) => !listAt(each, "drop").includes("ALL"))),
  },
  {
    name: "restricted volume types",
    fails: (pod) =>
      at(pod, "volumes[*]").some((volume) =>
        entries(volume).some(([key]) => own(volume, key) && !VOLUME_KEYS.includes(key)),
      ),
  },
  {
    name: "runAsNonRoot != true",
    fails: (pod) =>
      hasHostUsers(pod) &&
      (inContexts(pod, "runAsNonRoot").includes(false) ||
        settings(pod, "runAsNonRoot").some((value) => !value)),
  },
  {
    name: "runAsUser=0",
    since: 23,
    fails: (pod) => hasHostUsers(pod) && inContexts(pod, "runAsUser").includes(0),
  },
  {
    name: "seccompProfile",
    since: 19,
    fails: (pod) => isLinux(pod) && settings(pod, "seccompProfile", "type").some((value) => !value),
  },
];

const CHECKS = new Map([
  ["baseline", BASELINE],
  ["restricted", [...BASELINE, ...RESTRICTED]],
]);

/** The checks that the pod fails. Where versions differ in what they allow, the most lenient one counts. */
export function violationsOf(pod: KubeObject, enforced: string): string[] {
  const [level = "", version = ""] = enforced.split(":");
  const minor = Number(/^v1\.(\d+)$/.exec(version)?.[1] ?? Infinity);
  const failed = (CHECKS.get(level) ?? []).filter(({ since = 0, fails }) => since <= minor && fails(pod));
  return unique(failed.map(({ name }) => name));
}
