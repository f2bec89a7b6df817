import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { fromRoot } from "../../../tools/paths.js";
import { succeed } from "../../../tools/run.js";
import { commandPath, files } from "../../support/cli.js";
import { plane } from "../../support/cluster.js";
import { isolated } from "../../support/programs.js";

test("the comparison reports what each tool did to the cluster", async () => {
  const env = {
    PATH: inject("programs"),
    TRUEUP_BIN_DIR: inject("programs"),
    TRUEUP_TEST_PLANE: join(files({ "plane.json": plane() }), "plane.json"),
  };
  const args = ["tools/comparison/main.ts", "--only", "volume claim", "--command", commandPath()];
  const text = await succeed(
    process.execPath,
    ["--import", "tsx", ...args],
    isolated({ cwd: fromRoot(""), env }),
  );
  expect(text.replace(/ +/g, " ").split("\n").slice(0, 3)).toEqual([
    "| Case | trueup | kubectl | Helm |",
    expect.any(String),
    "| A volume claim leaves the files | stops | deletes it | deletes it |",
  ]);
});
