import { availableParallelism, totalmem } from "node:os";
import type { PlaneOptions } from "../../../tools/control-plane/start.js";

/** Control planes for tests. The benchmark, the demo and `npm run cluster` keep the servers' defaults. */
export const FRUGAL_PLANE = {
  // Go programs spend less processor time when they collect garbage less often and no idle thread spins.
  env: {
    GOGC: "400",
    // Near this limit the collector runs all the time, and late in a run the API server holds about 400 MiB.
    GOMEMLIMIT: String(Math.max(2 ** 30, Math.floor(totalmem() / 6))),
    GOMAXPROCS: String(Math.ceil(availableParallelism() / 2)),
    GODEBUG: "gcshrinkstackoff=1",
  },
  // Tests get their 429s from the proxy, so the server neither queues requests nor turns any away.
  apiServerArgs: [
    "--enable-priority-and-fairness=false",
    "--max-requests-inflight=0",
    "--max-mutating-requests-inflight=0",
  ],
  // It sends nine requests in ten. A test that reads the log makes a user of its own.
  unaudited: ["admin"],
} satisfies PlaneOptions;
