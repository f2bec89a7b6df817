import { type Json, listAt, numberAt, textAt } from "../../objects/json.js";
import type { KubeObject, StringMap } from "../../objects/object.js";

export interface Health {
  /** `failed` is final: waiting longer will not help. */
  readonly state: "ready" | "progressing" | "failed";
  readonly reason: string;
}

/** What is particular to one kind. */
export interface ReadinessRule {
  /** A result that stands whatever happens to the object afterwards, its deletion included. */
  readonly outcome?: (object: KubeObject) => Health | undefined;
  /** Its controller always sets `status.observedGeneration`, so a status without one is stale. */
  readonly observed?: true;
  /** `check` decides what a `status.observedGeneration` that is behind means. */
  readonly checksGeneration?: true;
  /** Where `check` passes a new object without a status, no status is waited for. */
  readonly owesNoStatus?: true;
  /** `start` is the object as it was when the wait began. `rewritten` says that this run has changed its spec. */
  readonly check: (object: KubeObject, start: KubeObject | undefined, rewritten?: boolean) => Health;
  /** Overrules `check` while later objects are not written yet. */
  readonly betweenWaves?: (object: KubeObject) => Health | undefined;
  /** The storage class that decides whether the object stays pending until a pod uses it. */
  readonly bindingClass?: (object: KubeObject) => string | undefined;
  /** For an object that the cluster removes once it has finished: the event that proves its success. */
  readonly successEvent?: (object: KubeObject) => string | undefined;
  /** The labels that single out the pods of its current revision. */
  readonly pods?: (object: KubeObject) => StringMap;
  /** For a kind whose pods are a ReplicaSet's: whether this one is of its current revision. */
  readonly isCurrentSet?: (object: KubeObject, set: KubeObject) => boolean;
  /** What is wrong with it is told in events of type Normal too. */
  readonly normalEvents?: true;
  /** The conditions that say what its deletion is waiting for. */
  readonly remains?: readonly string[];
}

export const ready = (reason: string): Health => ({ state: "ready", reason });
export const progressing = (reason: string): Health => ({ state: "progressing", reason });
export const failed = (reason: string): Health => ({ state: "failed", reason });
export const UNSEEN = progressing("its controller has not seen the latest change yet");

export function conditionOf(object: KubeObject, type: string): Json | undefined {
  return listAt(object, "status", "conditions").find((condition) => textAt(condition, "type") === type);
}

export function conditionIf(object: KubeObject, type: string, status: "True" | "False"): Json | undefined {
  const condition = conditionOf(object, type);
  return textAt(condition, "status") === status ? condition : undefined;
}

/** The generation that a status or a condition describes. Argo Rollouts writes it as text. */
export function generationIn(report: Json | undefined): number | undefined {
  const text = textAt(report, "observedGeneration") ?? "";
  return /^\d+$/.test(text) ? Number(text) : numberAt(report, "observedGeneration");
}

/** Whether a status or a condition says that it describes an earlier generation. */
export function isStale(report: Json | undefined, object: KubeObject): boolean {
  const { generation = 0 } = object.metadata;
  return generation > 0 && (generationIn(report) ?? generation) < generation;
}

/** Ready when each of these conditions is true and current. `report` is what holds them, if not the status. */
export function allTrue(object: KubeObject, types: readonly string[], report = object.status): Health {
  for (const type of types) {
    const condition = listAt(report, "conditions").find((each) => textAt(each, "type") === type);
    if (!condition) return progressing(`it has no condition ${type} yet`);
    if (isStale(condition, object)) return UNSEEN;
    if (textAt(condition, "status") !== "True") return progressing(wordsOf(condition));
  }
  return ready(types.at(-1)?.toLowerCase() ?? "exists");
}

const MAX_MESSAGE_LENGTH = 500;

/** The reason and message of a condition, an event or a container's state, on one line. */
export function wordsOf(report: Json | undefined): string {
  const message = textAt(report, "message")?.replace(/\s+/g, " ").trim() ?? "";
  const short = message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH)}…` : message;
  const words = [textAt(report, "reason"), short].filter(Boolean).join(": ");
  return words || `${textAt(report, "type")} is ${textAt(report, "status")}`;
}

/** `reason`, with the explanation that a status without conditions gives beside its phase. */
export function statusWords({ status }: KubeObject, reason: string): string {
  const message = ["message", "phaseReason", "error"].map((key) => textAt(status, key)).find(Boolean);
  return wordsOf({ reason, message });
}
