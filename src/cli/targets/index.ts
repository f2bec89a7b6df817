// What commands are made of. They import it when they run, as one module, so that `--help` loads none of it.

export { refuseSharedStack } from "./overlap.js";
export { exitCode, noteErrors, reportPlans, showTable, targetPlans } from "./report.js";
export { prepareAll, runTargets, showPlans } from "./review.js";
export { fromSources, readSources } from "./sources.js";
export { configFor, hasSources, onlyTarget, requireSources, selectTargets, targetOf } from "./target.js";
export { connectFor, hostOf } from "./target-run.js";
