import { dig, listAt, own, textAt } from "../objects/json.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import type { Pattern } from "../objects/pattern.js";
import { REPLICAS } from "./carry-over.js";
import { CLAIM_SIZE, hasClaimTemplates } from "./claim-templates.js";
import { definesKind, isContainer } from "./kinds.js";
import { claimsScaledAway, deletesItsClaims, endedRetention, holdsData } from "./storage.js";

export interface Irreversible {
  readonly reason: string;
  /** The fields that keep their new values while the rest goes back. Without them, nothing goes back. */
  readonly stays?: readonly Pattern[];
}

const CAPACITY = ["spec", "capacity"];

const storageVersion = (crd: KubeObject): string | undefined =>
  textAt(
    listAt(crd, "spec", "versions").find((version) => own(version, "storage") === true),
    "name",
  );

const UPDATES: readonly ((before: KubeObject, after: KubeObject) => Irreversible | false)[] = [
  (before, after) =>
    kindOf(before) === "PersistentVolumeClaim" &&
    dig(before, ...CLAIM_SIZE) !== dig(after, ...CLAIM_SIZE) && {
      reason: "a claim cannot shrink again",
      stays: [CLAIM_SIZE],
    },
  (before, after) =>
    kindOf(before) === "PersistentVolume" &&
    dig(before, ...CAPACITY, "storage") !== dig(after, ...CAPACITY, "storage") && {
      reason: "a volume cannot shrink again",
      stays: [CAPACITY],
    },
  (before, after) =>
    definesKind(before) &&
    storageVersion(before) !== storageVersion(after) && {
      reason: `objects may be stored in ${storageVersion(after)} from then on`,
      stays: [["spec"]],
    },
  (before, after) =>
    ["ConfigMap", "Secret"].includes(kindOf(before)) &&
    before.immutable !== true &&
    after.immutable === true && {
      reason: "it becomes immutable",
      stays: [["data"], ["binaryData"], ["immutable"]],
    },
  (before, after) =>
    claimsScaledAway(after, before, 0).count > 0 && {
      reason: "scaling it down again would delete claims",
      stays: [REPLICAS, ["spec", "ordinals"], ["spec", "persistentVolumeClaimRetentionPolicy"]],
    },
  (before, after) =>
    claimsScaledAway(before, after, 0).count > 0 && {
      reason: "the data in its claims is deleted",
      stays: [],
    },
  (before, after) =>
    endedRetention(after, before) !== undefined && {
      reason: "its data would no longer be retained",
      stays: [
        ["spec", "persistentVolumeReclaimPolicy"],
        ["spec", "deletionPolicy"],
      ],
    },
];

export function irreversibleUpdate(before: KubeObject, after: KubeObject): Irreversible | undefined {
  const found = UPDATES.flatMap((row) => row(before, after) || []);
  if (found.length === 0) return undefined;
  return {
    reason: found.map(({ reason }) => reason).join("; "),
    stays: found.flatMap(({ stays = [] }) => stays),
  };
}

/** What creating the object again does not bring back. */
export function irreversibleDelete(object: KubeObject): Irreversible | undefined {
  if (holdsData(object)) return { reason: "its stored data is deleted" };
  if (kindOf(object) === "Job.batch") return { reason: "the old Job would run again" };
  if (isContainer(object)) return { reason: "what it holds is deleted with it", stays: [] };
  return deletesItsClaims(object) ? { reason: "its claims are deleted with it", stays: [] } : undefined;
}

/** Why an undo will not delete a new object, as far as the object itself shows. */
export function irreversibleCreate(object: KubeObject): Irreversible | undefined {
  if (holdsData(object)) return { reason: "it may hold data by then" };
  return deletesItsClaims(object) ? { reason: "its claims would be deleted with it" } : undefined;
}

/** Whether creating the object brings claims into being, which outlast an undo. */
export function bringsStorage(object: KubeObject): boolean {
  return holdsData(object) || hasClaimTemplates(object);
}
