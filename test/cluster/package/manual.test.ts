// Types the commands of the README and the getting-started page into a terminal, as a reader would.
import { randomInt } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fromRoot } from "../../../tools/paths.js";
import { start, succeed } from "../../../tools/run.js";
import { commandPath, commandRunner, files } from "../../support/cli.js";
import { eventually, get } from "../../support/cluster.js";
import { isolated } from "../../support/programs.js";

const read = (path: string) => readFileSync(fromRoot(path), "utf8");
const FENCED = /^ *```(.*)\n([\s\S]*?)^ *```$/gm;
const TARBALL = `trueup-${JSON.parse(read("package.json")).version}.tgz`;

/** The commands that cost too much to run twice, each with the test that runs it. */
const ELSEWHERE = {
  "npm run demo": ["tools/demo", "the demo shows a first sync"],
  "npm run cluster": ["tools/control-plane", "npm run cluster prints a working kubeconfig"],
  "npm pack": ["package/install", "the package holds only what runs"],
  [`npm install -g ./${TARBALL}`]: ["package/install", 'a global install gives both command names"'],
  'npm install -g --install-links "git+file://$PWD"': [
    "package/install",
    "a global install from git gives both command names",
  ],
  [`npx --yes file:${TARBALL} --version`]: ["package/install", "npx runs it"],
};
const isElsewhere = ({ command }: Step) => Object.hasOwn(ELSEWHERE, command) || command === "npm test";

interface Step {
  readonly command: string;
  /** What the page says that it prints. A command without that only has to succeed. */
  readonly shown?: string;
}

function stepsOf(page: string): Step[] {
  return [...read(page).matchAll(FENCED)].flatMap(([, language, block]): Step[] => {
    if (language === "sh") {
      const commands = block.match(/^.*<<'EOF'\n[\s\S]*?^EOF$|^.+$/gm) ?? [];
      return commands.map((command) => ({ command: command.replace(/ +# .*/, "") }));
    }
    if (language !== "console" || !block.startsWith("$ "))
      throw new Error(`${page} has a block that no test would run:\n${block}`);
    return block
      .split(/^\$ /m)
      .slice(1)
      .map((step) => {
        const [command, ...output] = step.trimEnd().split("\n");
        return { command, shown: output.join("\n") };
      });
  });
}

/** A shell in a folder that holds the example, with the built command on its PATH. */
async function openTerminal(rename: (text: string) => string) {
  const example = readdirSync(fromRoot("examples/shop")).map((name) => `examples/shop/${name}`);
  const cwd = files(Object.fromEntries(example.map((path) => [rename(path), rename(read(path))])));
  const bin = files({ trueup: `#!/bin/sh\nexec "${commandRunner()}" "${commandPath()}" "$@"\n` });
  chmodSync(join(bin, "trueup"), 0o755);
  const env = { HOME: cwd, PATH: bin + delimiter + isolated().env?.PATH, LC_ALL: "C.UTF-8" };
  const settings = isolated({ cwd, env });
  // A socket's path is limited to about 100 bytes, so it is relative.
  const server = ["-S", "socket", "-f", "/dev/null"];
  const tmux = (...args: string[]) => succeed("tmux", [...server, ...args], settings);
  await tmux("new-session", "-d", "-x", "200", "-y", "500", "env", "PS1=<exit $?> ", "bash", "--norc");
  onTestFinished(async () => void (await start("tmux", [...server, "kill-server"], settings).done));

  const enter = (text: string) => tmux("send-keys", "-l", `${text}\r`);
  let prompts = 0;
  let answered = false;
  const nextPrompt = () =>
    eventually(async () => {
      const screen = (await tmux("capture-pane", "-p")).trimEnd();
      if (screen.endsWith("[y/N]") && !answered) {
        answered = true;
        await enter("y");
      }
      const parts = screen.split(/^<exit (\d+)>/m);
      expect(parts.length, screen).toBeGreaterThan(2 * prompts + 1);
      return {
        output: parts[2 * prompts].replace(/.*\n/, "").trimEnd(),
        code: Number(parts[2 * prompts + 1]),
      };
    }, 150_000);
  await nextPrompt();

  /** Runs a command to its end, and says yes if it asks. */
  return async (command: string) => {
    prompts++;
    answered = false;
    await enter(command);
    return nextPrompt();
  };
}

const timeless = (text: string) =>
  text.replace(/\d{4}-[\d-]+T[\d:]+Z/g, "TIME").replace(/\d+ minutes? ago/g, "just now");

/** The page's "…" stands for any lines. */
function expectOutput(output: string, shown: string, command: string) {
  const ending = shown.replace(/^…\n/, "");
  const lines = output.split("\n");
  const compared = ending === shown ? lines : lines.slice(-ending.split("\n").length);
  expect(timeless(compared.join("\n")), `${command}\n${output}`).toBe(timeless(ending));
}

/** Follows a page, and returns the namespace that stood in for "shop". */
async function follow(page: string): Promise<string> {
  // The control plane is shared. A name of the same length keeps the columns where the page has them.
  const namespace = `s${randomInt(36 ** 2, 36 ** 3).toString(36)}`;
  const rename = (text: string) => text.replaceAll("shop", namespace);
  const run = await openTerminal(rename);
  for (const { command, shown } of stepsOf(page).filter((step) => !isElsewhere(step))) {
    const check = async () => {
      const { code, output } = await run(rename(command));
      if (shown !== undefined) expectOutput(output, rename(shown), command);
      expect(code, `${command}\n${output}`).toBe(shown?.includes("\nstopped: ") ? 3 : 0);
    };
    // Health follows the Deployment's controller, which may be a moment behind.
    if (command === "trueup status")
      await expect.poll(() => check().then(() => true), { timeout: 60_000, interval: 1000 }).toBe(true);
    else await check();
  }
  return namespace;
}

test("the README's commands install the example", async () => {
  const namespace = await follow("README.md");
  expect(await get({ kind: "Service", namespace, name: "web" })).toBeDefined();
});

test("the getting-started page shows what its commands print, and leaves nothing behind", async () => {
  const name = await follow("docs/getting-started.md");
  expect(await get({ kind: "Namespace", name })).toBeUndefined();
});

test.each(Object.entries(ELSEWHERE))("%s has a test of its own", (_, [file, title]) => {
  expect(read(`test/cluster/${file}.test.ts`)).toContain(`test("${title}`);
});

test("the README's picture is a plan from the getting-started page", () => {
  const lines = [...read("docs/plan.svg").matchAll(/<text .*?>(.*)<\/text>/g)].map(([, line]) =>
    line.replace(/<.*?>/g, "").replaceAll("&lt;", "<").replaceAll("&amp;", "&"),
  );
  const transcripts = stepsOf("docs/getting-started.md").map(
    ({ command, shown }) => `$ ${command}\n${shown}`,
  );
  expect(transcripts, "tools/picture.ts draws it again").toContain(lines.join("\n"));
});

/** As GitHub makes them. */
function anchorsOf(page: string): string[] {
  const headings =
    read(page)
      .replace(FENCED, "")
      .match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

const DOCS = readdirSync(fromRoot("docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

test("every relative link leads to a file, and to a heading in it", () => {
  const links = ["README.md", "CONTRIBUTING.md", ...DOCS].flatMap((page) => {
    const prose = read(page)
      .replace(FENCED, "")
      .replace(/`[^`\n]*`/g, "");
    return (prose.match(/(?<=\]\()(?!https?:)[^)]+/g) ?? []).map((link) => ({ page, link }));
  });
  const broken = links.filter(({ page, link }) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(fromRoot(target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(DOCS.length);
  expect(broken).toEqual([]);
});

test("the README lists every page", () => {
  expect(DOCS.filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});
