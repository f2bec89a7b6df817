// An object that is created again has a new UID. Kubernetes deletes whatever names the old one as its owner or account,
// and the Endpoints of a Service's name.

import { dig } from "../objects/json.js";
import { type KubeObject, keyOf, type Ref, refOf, withMetadata } from "../objects/object.js";
import { rewriteAt } from "../objects/pattern.js";
import { deletedBy, isPrune, type PlannedChange } from "../plan/change.js";
import { serviceOf, tokenAccountOf } from "../rules/kinds.js";
import type { Reversal } from "./select.js";

const TOKEN = ["data", "token"];
const ACCOUNT_UID = ["metadata", "annotations", "kubernetes.io/service-account.uid"];

const VOID_TOKEN = "its token goes with its ServiceAccount, and Kubernetes issues a new one";
/** The endpoints controller sends a second delete, at a time that nothing shows, so no restore is sure to last. */
const LOST_ENDPOINTS = "they go with their recreated Service";

function accountOf(object: KubeObject): Ref | undefined {
  const name = tokenAccountOf(object);
  return name ? { ...refOf(object), kind: "ServiceAccount", name } : undefined;
}

/** The ServiceAccount for which Kubernetes is to put a token into this Secret. */
export function accountToIssue(object: KubeObject): Ref | undefined {
  return dig(object, ...TOKEN) ? undefined : accountOf(object);
}

export function withAccount(token: KubeObject, account: KubeObject | undefined): KubeObject {
  return account ? rewriteAt(token, [ACCOUNT_UID], () => account.metadata.uid) : token;
}

/** The key of the Service that takes the Endpoints along which this change deletes. */
export function serviceKeyOf(change: PlannedChange): string | undefined {
  const live = deletedBy(change);
  const service = live && serviceOf(live);
  return service && keyOf(service);
}

/** Returns why an object that one of the `changes` deletes cannot come back whole, because of another of them. */
export function lossesAmong(
  changes: readonly PlannedChange[],
): (change: PlannedChange) => string | undefined {
  const deleting = new Map(changes.filter(deletedBy).map((change) => [change.key, change]));
  return (change) => {
    const live = deletedBy(change);
    const account = live && accountOf(live);
    if (account && deleting.has(keyOf(account))) return VOID_TOKEN;
    return deleting.get(serviceKeyOf(change) ?? "")?.action === "recreate" ? LOST_ENDPOINTS : undefined;
  };
}

/** The reversals without the ownerReferences, tokens and Endpoints that the failed run's deletes have made void. */
export function withoutDeletedOwners(reversals: readonly Reversal[]): Reversal[] {
  const made = reversals.filter(({ undo, left }) => undo || left).map(({ change }) => change);
  const uids = new Set(made.map((change) => deletedBy(change)?.metadata.uid));
  const lossOf = lossesAmong(made);
  return reversals.map((reversal) => {
    const { change, undo, left } = reversal;
    if (!undo || isPrune(undo) || undo.action === "update") return reversal;
    const loss = lossOf(change);
    if (loss === LOST_ENDPOINTS) return { change, left: loss };
    const old = undo.write.body;
    const ownerReferences = old.metadata.ownerReferences?.filter(({ uid }) => !uids.has(uid));
    const body = rewriteAt(withMetadata(old, { ownerReferences }), loss ? [TOKEN] : [], () => undefined);
    return { change, undo: { ...undo, write: { ...undo.write, body } }, left: loss ?? left };
  });
}
