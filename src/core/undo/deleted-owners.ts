// An object that is created again has a new UID. Kubernetes deletes whatever names the old one as its owner or account.

import { type KubeObject, keyOf, refOf, withMetadata } from "../objects/object.js";
import { rewriteAt } from "../objects/pattern.js";
import { deletedBy, isPrune } from "../plan/change.js";
import { tokenAccountOf } from "../rules/kinds.js";
import type { Reversal } from "./select.js";

const TOKEN = ["data", "token"];
const ACCOUNT_UID = ["metadata", "annotations", "kubernetes.io/service-account.uid"];

function accountKeyOf(object: KubeObject): string {
  const name = tokenAccountOf(object);
  return name ? keyOf({ ...refOf(object), kind: "ServiceAccount", name }) : "";
}

/** A token Secret with the UID that its ServiceAccount has once it is restored. */
export function withRestoredAccount(
  object: KubeObject,
  restored: (key: string) => KubeObject | undefined,
): KubeObject {
  const uid = restored(accountKeyOf(object))?.metadata.uid;
  return uid ? rewriteAt(object, [ACCOUNT_UID], () => uid) : object;
}

/** The reversals without the ownerReferences and tokens that the failed run's deletes have made void. */
export function withoutDeletedOwners(reversals: readonly Reversal[]): Reversal[] {
  const deleted = reversals.flatMap(({ change, undo, left }) =>
    undo || left ? (deletedBy(change) ?? []) : [],
  );
  const uids = new Set(deleted.map(({ metadata }) => metadata.uid));
  const keys = new Set(deleted.map((each) => keyOf(refOf(each))));
  return reversals.map((reversal) => {
    const { undo, left } = reversal;
    if (!undo || isPrune(undo) || undo.action === "update") return reversal;
    const old = undo.write.body;
    const ownerReferences = old.metadata.ownerReferences?.filter(({ uid }) => !uids.has(uid));
    const isVoid = keys.has(accountKeyOf(old));
    const body = rewriteAt(withMetadata(old, { ownerReferences }), isVoid ? [TOKEN] : [], () => undefined);
    return {
      ...reversal,
      undo: { ...undo, write: { ...undo.write, body } },
      left: isVoid ? "its token went with its ServiceAccount, and Kubernetes issues a new one" : left,
    };
  });
}
