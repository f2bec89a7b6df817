import { RBAC_GROUP } from "../rules/kinds.js";
import type { Guard } from "./guard.js";

/** Whoever can edit Secrets in the record's namespace can edit history, and so borrow the rights of a rollback. */
export const history: Guard = {
  name: "history",
  offByDefault: true,
  check(change, { policy }) {
    if (change.action === "untrack") return undefined;
    const { group, namespace } = change.ref;
    const home = policy.stack?.namespace;
    if (group !== RBAC_GROUP && namespace === home) return undefined;
    const rights = change.action === "delete" ? "takes rights away" : "grants rights";
    const what = group === RBAC_GROUP ? rights : "reaches outside that namespace";
    return `history can be edited in namespace ${home}, and this change ${what} with nobody to review it`;
  },
};
