// Most tests run the single executable. These repeat with the package what depends on the runtime.
import { describe } from "vitest";
import { useBuild } from "../../support/cli.js";

useBuild("package");

// The query makes each a module of its own, so that its tests are registered here as well as in their own file.
describe("the usage tests", async () => void (await import("../../unit/cli/usage.test.js?package")));
describe("the command-line tests", async () => void (await import("../cli.test.js?package")));
describe("the terminal tests", async () => void (await import("../terminal.test.js?package")));
