import { dig, type Json, listAt, numberAt, textAt } from "../../objects/json.js";
import type { KubeObject } from "../../objects/object.js";
import { conditionIf, failed, progressing, type ReadinessRule, ready, wordsOf } from "./health.js";

/** Every container passes through these on its way up. */
const STARTING = ["ContainerCreating", "PodInitializing"];

function containersOf(pod: KubeObject): Json[] {
  return ["initContainerStatuses", "containerStatuses"].flatMap((key) => listAt(pod, "status", key));
}

/** Leaves the termination message out: it is the program's own output, and can hold a Secret's value. */
function exitOf(state: Json | undefined): string | undefined {
  const code = numberAt(state, "terminated", "exitCode");
  const reason = textAt(state, "terminated", "reason");
  return code ? `exited with code ${code}${reason && reason !== "Error" ? ` (${reason})` : ""}` : undefined;
}

function troubleOf(container: Json): string | undefined {
  if (dig(container, "ready") === true) return undefined;
  const waiting = dig(container, "state", "waiting");
  const reason = textAt(waiting, "reason");
  const lastExit = exitOf(dig(container, "lastState"));
  if (reason === "CrashLoopBackOff") {
    const restarts = numberAt(container, "restartCount") ?? 0;
    return `is in a crash loop (CrashLoopBackOff, restarts: ${restarts})${lastExit ? ` and last ${lastExit}` : ""}`;
  }
  if (reason && !STARTING.includes(reason)) return `cannot start: ${wordsOf(waiting)}`;
  if (dig(container, "state", "terminated")) return exitOf(dig(container, "state"));
  return lastExit && `last ${lastExit}`;
}

function containerTroubles(pod: KubeObject): string | undefined {
  const troubles = containersOf(pod).flatMap((container) => {
    const trouble = troubleOf(container);
    return trouble ? `container ${textAt(container, "name")} ${trouble}` : [];
  });
  return troubles.join(", ") || undefined;
}

export const pod: ReadinessRule = {
  outcome(object) {
    const phase = textAt(object, "status", "phase");
    // A deleted pod that stops cleanly is Succeeded too, without having done its work.
    if (phase === "Succeeded" && !object.metadata.deletionTimestamp) return ready("completed");
    if (phase !== "Failed") return undefined;
    const verdict = textAt(object, "status", "reason") && wordsOf(object.status);
    return failed(verdict || containerTroubles(object) || "its phase is Failed");
  },
  check(object) {
    if (conditionIf(object, "Ready", "True")) return ready("running");
    const unscheduled = conditionIf(object, "PodScheduled", "False");
    if (unscheduled) return progressing(wordsOf(unscheduled));
    const running = textAt(object, "status", "phase") === "Running";
    const reason = containerTroubles(object) ?? (running ? "running, but not ready" : "not started yet");
    // A crash loop or a failed pull can heal, as when a database or a registry comes up. This cannot.
    const hopeless = containersOf(object).some((container) => {
      const spec = ["initContainers", "containers"].flatMap((key) => listAt(object, "spec", key));
      return (
        textAt(container, "state", "waiting", "reason") === "InvalidImageName" &&
        spec.some((each) => textAt(each, "image") === textAt(container, "image"))
      );
    });
    return hopeless ? failed(reason) : progressing(reason);
  },
};

function statusesOf(pod: KubeObject): { name: string; status: Json | undefined }[] {
  const statuses = containersOf(pod);
  return ["initContainers", "containers"]
    .flatMap((key) => listAt(pod, "spec", key))
    .map((container) => textAt(container, "name") ?? "")
    .map((name) => ({ name, status: statuses.find((status) => textAt(status, "name") === name) }));
}

/** The containers that have a log. */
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
