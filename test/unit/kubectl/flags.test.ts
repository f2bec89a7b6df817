import { expect, test } from "vitest";
import { apply, diff } from "../../../src/cli/commands/kubectl.js";
import { applyingOf } from "../../../src/cli/kubectl/request.js";
import { trueup } from "../../support/cli.js";
import { kubectl } from "../../support/programs.js";

test.each([apply, diff])("$name knows every flag that kubectl lists for it", async ({ name, flags }) => {
  const help = await Promise.all([kubectl([name, "--help"]), kubectl(["options"])]);
  const listed = help.flatMap(({ stdout, stderr }) =>
    (stdout + stderr).match(/(?<=^ {4}(?:-\w, )?)--[\w-]+(?==)/gm),
  );
  expect(listed.length).toBeGreaterThan(30);
  expect(listed.filter((flag) => !flags.some(({ long }) => long === flag))).toEqual([]);
});

test.each([
  [{ forceConflicts: true }, "--force-conflicts only works with --server-side"],
  [{ subresource: "status" }, "--subresource only works with --server-side"],
  [{ serverSide: true, force: true }, "--force cannot be used with --server-side"],
  [{ serverSide: true, dryRun: "client" }, "--dry-run=client does not work with --server-side"],
  [{ prune: true, all: true, force: true }, "--force cannot be used with --prune"],
  [{ prune: true, all: true, selector: "a=b" }, "--all and -l"],
  [{ prune: true, selector: " " }, "--prune needs -l"],
  [{ applyset: "s" }, "--applyset needs --prune"],
  [{ applyset: "s", prune: true, selector: "a=b" }, "--applyset takes no"],
])("the flags %j contradict each other", (flags, message) => {
  expect(() => applyingOf({ filename: ["a.yaml"], ...flags })).toThrow(message);
});

test.each([
  [
    "apply -f a.yaml --record --cache-dir /tmp",
    1,
    /--record is not supported.*change-cause.*--cache-dir is not supported/s,
  ],
  ["apply -f a.yaml -o go-template={{.kind}}", 1, /-o go-template is not supported.*jsonpath/],
  ["apply -f a.yaml -o jsonpath={.a[}", 1, /cannot read \[/],
  ["apply -f a.yaml -o json --validate=maybe", 1, /--validate takes strict, warn, ignore/],
  ["apply view-last-applied -f a.yaml", 1, /Use kubectl apply view-last-applied/],
  ["apply -n shop view-last-applied cm/x", 1, /Use kubectl apply view-last-applied/],
  ["apply set-last-applied -f a.yaml --create-annotation", 1, /Use kubectl apply set-last-applied/],
  ["apply -f view-last-applied b.yaml", 1, /Each file needs its own -f/],
  ["plan --no-config", 1, /--no-config needs manifests/],
  ["diff -f a.yaml --show-secrets", 2, /--show-secrets is not supported/],
  ["adopt --stack a/b", 1, /one of --applyset, --helm-release and -l/],
])("%s is refused before any connection", async (line, code, message) => {
  expect(await trueup(line.split(" "))).toMatchObject({
    code,
    stdout: "",
    stderr: expect.stringMatching(message),
  });
});
