import { isPrune, recreatesDependents } from "../plan/change.js";
import { claimsScaledAway, endedRetention } from "../rules/storage.js";
import { type Guard, listed, NAMED } from "./guard.js";
import { foreignValues } from "./secret-values.js";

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
