// Prints CI's last line from vitest's JSON report, vitest's exit code and the number of other failed steps.
import { readFileSync } from "node:fs";

const [file, testExit, failedSteps] = process.argv.slice(2);
const { numPassedTests = 0, numFailedTests = 0 } = JSON.parse(readFileSync(file, "utf8") || "{}");

// A run can fail with no failed test: a file that does not load, a server that does not start, a timeout.
const failed = Math.max(numFailedTests, testExit === "0" ? 0 : 1) + Number(failedSteps);
console.log(`${numPassedTests} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
