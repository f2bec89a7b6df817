import { availableParallelism } from "node:os";

/** Go programs spend less processor time when they collect garbage less often and no idle thread spins. */
export const FRUGAL_GO = {
  GOGC: "400",
  GOMEMLIMIT: "1GiB",
  GOMAXPROCS: String(Math.ceil(availableParallelism() / 2)),
};
