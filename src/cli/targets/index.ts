// What commands are made of. They import it when they run, as one module, so that `--help` loads none of it.
export { connectFor, hostOf } from "./connect.js";
export { refuseSharedStack } from "./overlap.js";
export { exitCode, noteErrors, reportPlans, targetPlans } from "./report.js";
export { prepareAll, runTargets, showPlans } from "./review.js";
export { fromSources, readSources } from "./sources.js";
export { showTable } from "./table.js";
export { configFor, hasSources, onlyTarget, requireSources, selectTargets, targetOf } from "./target.js";
