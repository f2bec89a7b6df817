// What commands are made of. They import it when they run, as one module, so that `--help` loads none of it.
export { connectFor, hostOf } from "./connect.js";
export { exitCode, noteErrors, reportPlans, targetPlans } from "./report.js";
export { prepareAll, runTargets, showPlans } from "./review.js";
export { refuseUnchosenTwin } from "./shared-stack.js";
export { fromSources, readSources } from "./sources.js";
export { look } from "./table.js";
export { configFor, hasSources, needSources, onlyTarget, selectTargets, targetOf } from "./target.js";
