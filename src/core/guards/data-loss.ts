import { holdsSecretValues } from "../objects/secrecy.js";
import { deletedBy, isPrune, recreatesDependents } from "../plan/change.js";
import { claimsScaledAway, deletesItsClaims, endedRetention, holdsData } from "../rules/storage.js";
import { type Guard, listed, NAMED } from "./guard.js";
import { foreignValues } from "./secret-values.js";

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

/** Some writes destroy data although the object that they change stays. */
export const dataLossByUpdate: Guard = {
  name: "data-loss",
  check(change, { policy, updates }) {
    if (isPrune(change) || !change.live) return undefined;
    const { live, after } = change;
    const values = foreignValues(change, policy, updates.lastManifests.get(change.key));
    if (values.length > 0) return `what someone else wrote would be lost: ${listed(values)}`;
    if (recreatesDependents(change)) return undefined;

    const { names, count } = claimsScaledAway(live, after, NAMED);
    if (count > 0) return `scaling down would delete the data in ${listed(names, count)}`;
    const retention = endedRetention(live, after);
    if (retention) return `its stored data would no longer be retained: ${retention}`;
    const { lost = [], unlisted = false } = updates.prunedFields.get(change.key) ?? {};
    if (lost.length > 0) return `its new schema drops stored fields: ${listed(lost)}`;
    return unlisted ? "its new schema drops fields, and its objects could not be listed" : undefined;
  },
};
