// Which of a pod's containers have a log.
import { dig, type Json, listAt, numberAt, textAt } from "../objects/json.js";
import type { KubeObject } from "../objects/object.js";

function statusesOf(pod: KubeObject): { name: string; status: Json | undefined }[] {
  const statuses = ["initContainerStatuses", "containerStatuses"].flatMap((key) =>
    listAt(pod, "status", key),
  );
  return ["initContainers", "containers"]
    .flatMap((key) => listAt(pod, "spec", key))
    .map((container) => textAt(container, "name") ?? "")
    .map((name) => ({ name, status: statuses.find((status) => textAt(status, "name") === name) }));
}

export function startedContainers(pod: KubeObject): { name: string; restarts: number }[] {
  const hasRun = ["Running", "Succeeded"].includes(textAt(pod, "status", "phase") ?? "");
  return statusesOf(pod)
    .filter(({ status }) =>
      status ? !dig(status, "state", "waiting") || dig(status, "lastState", "terminated") : hasRun,
    )
    .map(({ name, status }) => ({ name, restarts: numberAt(status, "restartCount") ?? 0 }));
}

/** `previous` says that the container has been restarted, or is waiting to be, since it crashed. */
export function crashedContainers(pod: KubeObject): { name: string; previous: boolean }[] {
  return statusesOf(pod).flatMap(({ name, status }) => {
    const [now, before] = ["state", "lastState"].map((key) =>
      numberAt(status, key, "terminated", "exitCode"),
    );
    const looping = textAt(status, "state", "waiting", "reason") === "CrashLoopBackOff";
    return dig(status, "ready") !== true && (now || before || looping) ? { name, previous: !now } : [];
  });
}
