// What commands are made of. They import it when they run, as one module, so that `--help` loads none of it.
export { connectFor, hostOf } from "./connect.js";
export { chooseJobs, configFor, hasSources, jobOf, needSources, onlyJob } from "./job.js";
export { look } from "./look.js";
export { exitCode, noteErrors, reportPlans, targetPlans } from "./report.js";
export { prepareAll, runJobs, showPlans } from "./review.js";
export { fromSources, readSources } from "./sources.js";
