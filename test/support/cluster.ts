// Everything a test needs to set a cluster up and look at it.
import { uniqueName } from "./names.js";
import { create } from "./objects.js";

export { uniqueName } from "./names.js";
export * from "./objects.js";
export { plane, startOtherPlane, usePrivatePlane } from "./plane.js";
export { helm, kubectl } from "./programs.js";
export * from "./users.js";
export { eventually } from "./waiting.js";

/** Creates a namespace and returns its name. It goes with the control plane. */
export async function freshNamespace(prefix?: string, labels?: object): Promise<string> {
  const name = uniqueName(prefix);
  await create({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });
  // No pod is admitted without this account, and the controller that makes it may be behind.
  await create({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name: "default", namespace: name },
  }).catch((error) => {
    if (error.status !== 409) throw error;
  });
  return name;
}
