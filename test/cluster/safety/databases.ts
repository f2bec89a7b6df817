// A StatefulSet with pods and bound claims. Its controller is real; the pods stay pending.
import { create, eventually, get, list, patch, uniqueName } from "../../support/cluster.js";
import { claim, Site, workload } from "./support.js";

export const storageClass = (name: string) => ({
  ...{ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name } },
  ...{ provisioner: "example.com/none", allowVolumeExpansion: true },
});

const claimSpec = (storageClassName: string, storage: string) => ({
  ...{ accessModes: ["ReadWriteOnce"], storageClassName },
  resources: { requests: { storage } },
});

export const database = (className: string, size: string, spec = {}) =>
  workload(
    "StatefulSet",
    "db",
    {},
    {
      ...{ serviceName: "db", podManagementPolicy: "Parallel" },
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claimSpec(className, size) }],
      ...spec,
    },
  );

export const sizeOf = (set) => set.spec.volumeClaimTemplates[0].spec.resources.requests.storage;

/** The volume comes first and names its claim, so that the controller binds the two as soon as it sees the claim. */
export async function addClaim({ namespace }: Site, className: string, name: string, storage: string) {
  const volumeName = uniqueName("volume");
  const spec = {
    ...{ accessModes: ["ReadWriteOnce"], storageClassName: className, capacity: { storage } },
    ...{ claimRef: { namespace, name }, hostPath: { path: "/none" } },
  };
  await create({ apiVersion: "v1", kind: "PersistentVolume", metadata: { name: volumeName }, spec });
  const made = await create(claim(name, { namespace }, { ...claimSpec(className, storage), volumeName }));
  // A controller that saw the claim before the volume looks again only after 15 seconds, or when the claim changes.
  const nudge = () => patch(made, { metadata: { annotations: { nudge: uniqueName() } } });
  await eventually(async () => (await nudge()).status.phase === "Bound");
}

export async function podsOf({ namespace }: Site) {
  const pods = await list({ kind: "Pod", namespace });
  return pods.map(({ metadata: { name, uid, deletionTimestamp } }) => ({ name, uid, deletionTimestamp }));
}

export async function claimsOf({ namespace }: Site) {
  const claims = await list({ kind: "PersistentVolumeClaim", namespace });
  return claims.map(({ metadata: { uid, deletionTimestamp }, spec }) => ({
    uid,
    deletionTimestamp,
    size: spec.resources.requests.storage,
  }));
}

/** The StatefulSet, once its controller counts both pods as its own and as up to date. */
export async function untilAdopted(site: Site) {
  const target = site.at("db", "StatefulSet");
  await eventually(async () => {
    const { metadata, status } = await get(target);
    return (
      status.observedGeneration === metadata.generation &&
      status.replicas === 2 &&
      status.updatedReplicas === 2
    );
  });
  return get(target);
}

/** Its replica count and a part of its pod template are not from the file. */
export async function runningDatabase(spec = {}, given?: Site) {
  const [site, className] = [given ?? (await Site.fresh()), uniqueName("expanding")];
  await create(storageClass(className));
  await Promise.all(["data-db-0", "data-db-1"].map((name) => addClaim(site, className, name, "1Gi")));
  await site.run([database(className, "1Gi", { ...spec, replicas: 0 })]);
  const set = site.at("db", "StatefulSet");
  const template = { metadata: { annotations: { "example.com/reloaded": "1" } } };
  await patch(set, { spec: { replicas: 2, template } }, { manager: "reloader" });
  await site.run([database(className, "1Gi", spec)]);
  await untilAdopted(site);
  return { site, className, set };
}

export const managersOf = ({ metadata }) =>
  metadata.managedFields
    .filter((each) => each.subresource !== "status")
    .map((each) => `${each.manager} ${each.operation}`)
    .sort();
