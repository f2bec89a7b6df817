// Makes the README's comparison by taking each tool through each case on a real control plane.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { Command } from "commander";
import { table } from "../bench/table.js";
import { commandLine } from "../command.js";
import { send } from "../control-plane/access.js";
import { type PlaneInfo, startControlPlane } from "../control-plane/start.js";
import { main } from "../main.js";
import { BUILT_COMMAND, fromRoot } from "../paths.js";
import { PLANE_PACKAGES, programsFolder } from "../programs/folder.js";
import { which } from "../programs/search.js";
import { succeed } from "../run.js";
import { CASES, type Case } from "./cases.js";
import { CONTENDERS, type Contender } from "./contenders.js";
import { type Site, Trial } from "./trial.js";

const IN_README = /(?<=<!-- Written by: npm run comparison -- --write -->\n\n).*?(?=\n\n<!-- End -->)/s;

async function cell({ title, only, run }: Case, tool: Contender, site: Site): Promise<string> {
  if (only && !only.includes(tool.name)) return "";
  const trial = new Trial(tool, site);
  await send(site.plane, "POST", "/api/v1/namespaces", { body: { metadata: { name: trial.namespace } } });
  const seen = await run(trial).catch(({ message }: Error) => {
    throw new Error(`${title}, with ${tool.name}: ${message}`);
  });
  console.error(`  ${title}: ${tool.name} ${seen}`);
  return seen;
}

async function versions(tools: readonly Contender[], { plane, programs, scratch }: Site): Promise<string> {
  const names: string[] = [];
  for (const { name, program, version } of tools.slice(1)) {
    const { file, args } = commandLine(programs[program] ?? program, version);
    const env = { HOME: scratch, KUBECONFIG: plane.kubeconfig, PATH: process.env.PATH };
    names.push(
      `${name} ${/\d+\.\d+\.\d+(-[\w.-]+)?/.exec(await succeed(file, args, { env }))?.[0] ?? "of unknown version"}`,
    );
  }
  const { gitVersion } = JSON.parse((await send(plane, "GET", "/version")).text);
  return `Run on Kubernetes ${gitVersion.slice(1)} with ${new Intl.ListFormat("en-GB").format(names)}.`;
}

async function onPlane<T>(work: (plane: PlaneInfo) => Promise<T>): Promise<T> {
  const running = process.env.TRUEUP_TEST_PLANE;
  if (running) return work(JSON.parse(readFileSync(running, "utf8")));
  const plane = await startControlPlane();
  return work(plane).finally(() => plane.stop());
}

await main(async () => {
  const options = new Command("npm run comparison --")
    .description(
      "Prints what trueup, kubectl, kapp and Helm each do in the same cases. The peers come from PATH.",
    )
    .option("--only <text>", "run only the cases whose title holds this")
    .option("--write", "also put the table into README.md")
    .option("--verbose", "show each command and its output")
    .option("--command <file>", "the build of trueup to run", BUILT_COMMAND)
    .parse()
    .opts<{ only?: string; write?: boolean; verbose?: boolean; command: string }>();
  const cases = CASES.filter(({ title }) => title.includes(options.only ?? ""));
  if (cases.length === 0) throw new Error(`No case has "${options.only}" in its title.`);

  // The pinned kubectl and helm stand in where PATH has none.
  process.env.PATH += delimiter + (await programsFolder([...PLANE_PACKAGES, "helm"]));
  const programs: Record<string, string> = { trueup: resolve(process.env.INIT_CWD ?? "", options.command) };
  for (const { program } of CONTENDERS) {
    const file = programs[program] ?? which(program);
    if (file) programs[program] = file;
    else console.error(`${program} is not on PATH, and is left out.`);
  }
  const tools = CONTENDERS.filter(({ program }) => programs[program]);
  if (options.write && (options.only || tools.length < CONTENDERS.length))
    throw new Error("--write needs every case and every tool.");

  const scratch = mkdtempSync(join(tmpdir(), "trueup-comparison-"));
  const text = await onPlane(async (plane) => {
    const site = { plane, scratch, programs, log: options.verbose ? console.error : () => {} };
    const rows = [["Case", ...tools.map(({ name }) => name)]];
    for (const each of cases) {
      const row = [each.title];
      for (const tool of tools) row.push(await cell(each, tool, site));
      rows.push(row);
    }
    return `${table(rows, "words")}\n\n${await versions(tools, site)}`;
  }).finally(() => rmSync(scratch, { recursive: true, force: true }));
  console.log(text);

  if (!options.write) return;
  const readme = readFileSync(fromRoot("README.md"), "utf8");
  if (!IN_README.test(readme)) throw new Error("README.md lacks the two comments that enclose the table.");
  writeFileSync(
    fromRoot("README.md"),
    readme.replace(IN_README, () => text),
  );
});
