import { holdsSecretValues } from "../objects/secrecy.js";
import { deletedBy } from "../plan/change.js";
import { deletesItsClaims, holdsData } from "../rules/storage.js";
import { type Guard, listed } from "./guard.js";

/** A claim's volume goes with it, so deleting one, or anything that takes one along, needs consent. */
export const dataLoss: Guard = {
  name: "data-loss",
  check(change, { impact, request, policy }) {
    const live = deletedBy(change);
    if (!live) return undefined;
    if (holdsData(live)) return "its stored data would be lost";
    if (request.rollbackTo !== undefined && change.action === "delete") {
      const home = policy.stack?.namespace;
      if (live.metadata.namespace !== home && holdsSecretValues(live, change.masked))
        return `its secret values would be lost, since history keeps those only from namespace ${home}`;
    }
    const { data = [], unknownData = [] } = impact.get(live.metadata.uid ?? "") ?? {};
    if (data.length > 0) return `the data in ${listed(data)} would be lost with it`;
    if (deletesItsClaims(live)) return "its retention policy deletes its volume claims with it";
    return unknownData.length > 0
      ? `stored data may go with it: could not read ${listed(unknownData)}`
      : undefined;
  },
};
