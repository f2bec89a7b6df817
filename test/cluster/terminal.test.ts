import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { start, succeed } from "../../tools/run.js";
import { commandPath, commandRunner, files } from "../support/cli.js";
import { eventually, freshNamespace, get } from "../support/cluster.js";
import { isolated } from "../support/programs.js";
import { gate, startProxy } from "../support/proxy.js";

/** Runs a shell line in a tmux of its own, in which `trueup` has a stack and a.yaml holds two ConfigMaps. */
async function inTerminal(line, options = {}) {
  const namespace = await freshNamespace();
  const cwd = files({
    "a.yaml": ["a", "b"].map((name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } })),
    "run.sh": `trap : INT
      trueup() { "$NODE" "$COMMAND" "$@" --stack ${namespace}/web; }
      ${line}; echo "exit $?"; sleep 600`,
  });
  const env = { NODE: commandRunner(), COMMAND: commandPath(), LC_ALL: "C.UTF-8", ...options.env };
  const settings = isolated({ cwd, env, as: options.as });
  // A socket's path is limited to about 100 bytes, so it is relative.
  const server = ["-S", join(".", "socket"), "-f", "/dev/null"];
  const tmux = (...args) => succeed("tmux", [...server, ...args], settings);
  await tmux("new-session", "-d", "-x", "100", "-y", "40", "-c", cwd, "bash", "run.sh");
  onTestFinished(async () => void (await start("tmux", [...server, "kill-server"], settings).done));
  return {
    type: (...keys) => tmux("send-keys", ...keys),
    colored: () => tmux("capture-pane", "-p", "-e"),
    shows: (text) =>
      eventually(async () => {
        const screen = await tmux("capture-pane", "-p");
        expect(screen).toMatch(text);
        return screen;
      }),
    written: async () => (await get({ kind: "ConfigMap", namespace, name: "a" })) !== undefined,
  };
}

test("a run shows its plan in colour, asks, shows progress, and leaves none of it behind", async () => {
  const held = gate();
  const as = await startProxy(({ write, body }) =>
    write && body.includes('"name":"b"') ? held.hold() : "pass",
  );
  const terminal = await inTerminal("trueup set -f a.yaml", { as });
  expect(await terminal.shows("Make these changes on local? [y/N]")).toMatch(/\+ ConfigMap .*2 to create\./s);
  expect(await terminal.colored()).toContain("\x1b[32m");
  expect(await terminal.written()).toBe(false);
  await terminal.type("y", "Enter");
  await terminal.shows("Writing 1/2");
  held.open();
  expect(await terminal.shows("exit 0")).toMatch(/\[y\/N\] y\nDone: 2 created. Revision 1.\nexit 0/);
  expect(await terminal.written()).toBe(true);
});

test("with manifests on stdin and JSON going to a file, it still shows the plan and asks", async () => {
  const terminal = await inTerminal("cat a.yaml | trueup set -f - -o json > out && grep outcome out", {
    env: { NO_COLOR: "1" },
  });
  expect(await terminal.shows("[y/N]")).toContain("+ ConfigMap");
  expect(await terminal.colored()).not.toContain("\x1b[");
  await terminal.type("YES", "Enter");
  expect(await terminal.shows("exit 0")).toContain('"outcome": "applied"');
  expect(await terminal.written()).toBe(true);
});

test.each([
  ["trueup set -f a.yaml", ["Enter"]],
  ["trueup set -f a.yaml", ["C-d"]],
  ["trueup set -f - < a.yaml", ["C-c"]],
  ["trueup set -f - < a.yaml", ["nay", "Enter"]],
])("%s answered with %j changes nothing", async (line, keys) => {
  const terminal = await inTerminal(line);
  await terminal.shows("[y/N]");
  await terminal.type(...keys);
  expect(await terminal.shows("exit 3")).toContain("not confirmed");
  expect(await terminal.written()).toBe(false);
});

test.each([
  ["trueup set -f a.yaml -f <(true)", ["y", "Enter"]],
  ["trueup set -f - -f <(true) < a.yaml", ["y", "Enter", "y"]],
])("%s gives its warnings first, and does not take %j, typed ahead, for an answer", async (line, keys) => {
  const held = gate();
  const terminal = await inTerminal(line, { as: await startProxy(() => held.hold()) });
  await held.reached;
  await terminal.type(...keys);
  await terminal.shows(/y$/m);
  held.open();
  expect(await terminal.shows("[y/N]")).toMatch(/ is empty.*\+ ConfigMap.*\[y\/N\]/s);
  await terminal.type("Enter");
  expect(await terminal.shows("exit 3")).toContain("not confirmed");
  expect(await terminal.written()).toBe(false);
});

test("a large result reaches a slow reader whole", async () => {
  const data = { text: `${"x".repeat(300_000)}-end` };
  const folder = files({
    "large.yaml": { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data },
  });
  const terminal = await inTerminal(
    `"$NODE" "$COMMAND" apply --dry-run=client -o json -f - < ${folder}/large.yaml | (read -r; sleep 0.3; tail -c 400)`,
  );
  expect(await terminal.shows("exit 0")).toMatch(/^\}\nexit 0/m);
});
