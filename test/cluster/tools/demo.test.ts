import { expect, test } from "vitest";
import { fromRoot } from "../../../tools/paths.js";
import { succeed } from "../../../tools/run.js";
import { packagedCommand } from "../../support/cli.js";
import { isolated, programPath } from "../../support/programs.js";

test("the demo shows a first sync, an edit, a hand edit undone, a prune and a no-op", async () => {
  const options = isolated({ cwd: fromRoot(""), env: { TRUEUP_BIN_DIR: programPath("") } });
  const output = await succeed(
    process.execPath,
    ["--import", "tsx", "tools/demo.ts", packagedCommand()],
    options,
  );
  const [first, edit, handEdit, prune, noOp] = output
    .split(/^\d\. /m)
    .slice(1)
    .map((step) => step.split("$ trueup")[1]);
  expect(first).toContain("+ Deployment shop/web");
  expect(edit).toContain("nginx:1.28");
  expect(edit).toContain("data.password");
  expect(edit).not.toContain("example-rotated");
  expect(handEdit).toContain("DEBUG");
  expect(prune).toContain("- Service shop/cache");
  expect(noOp).not.toMatch(/^ +[-+~] /m);
});
