import { describe, refOf } from "../objects/object.js";
import { type Guard, listed } from "./guard.js";

/** A sync holds a member that is in use. It cannot if the stack is deleted, or if a write needs the member gone. */
export const inUse: Guard = {
  name: "in-use",
  check({ key }, { users }) {
    const names = users.get(key)?.map((user) => describe(refOf(user)));
    return names && `it is used by ${listed(names)}`;
  },
};
