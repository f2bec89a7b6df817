import { RBAC_GROUP } from "../../rules/kinds.js";
import { isDrop } from "../step.js";
import type { Guard } from "./guard.js";

/** Whoever can edit Secrets in the record's namespace can edit history, and so borrow the rights of a rollback. */
export const history: Guard = {
  name: "history",
  check(step, { purpose, policy }) {
    if (purpose.kind !== "rollback" || !purpose.unattended || isDrop(step)) return undefined;
    const { group, namespace } = step.wanted.ref;
    const home = policy.stack?.namespace;
    if (group !== RBAC_GROUP && namespace === home) return undefined;
    const what = group === RBAC_GROUP ? "grants rights" : "reaches outside that namespace";
    return `history can be edited in namespace ${home}, and this change ${what} with nobody to review it`;
  },
};
