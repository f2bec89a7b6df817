import { readFile } from "node:fs/promises";
import { dirname, relative, resolve } from "node:path";
import { messageOf, type Problem, TrueupError } from "../core/errors.js";
import { type Json, own } from "../core/objects/json.js";
import { pathText } from "../core/objects/path.js";
import { decodeText } from "../core/text.js";
import { parseSource } from "../manifests/source.js";
import { parseYamlFile } from "../manifests/yaml/parse.js";
import { type Fault, faultsOf, withValidKeys } from "./issues.js";
import { CONFIG_VERSION, configSchema } from "./schema.js";
import type { Config, ConfigTarget } from "./target.js";
import { variableFaults } from "./variable-faults.js";

/** Checked first and alone, since a newer file's other keys would only be noise. */
function versionFault(value: Json): Fault | undefined {
  const version = own(value, "version");
  if (version === CONFIG_VERSION) return undefined;
  if (version === String(CONFIG_VERSION))
    return { path: ["version"], message: "must be a number; remove the quotes" };
  const message =
    typeof version === "number" && version > CONFIG_VERSION
      ? `${version} is newer than this trueup reads; upgrade trueup`
      : `must be stated, as "version: ${CONFIG_VERSION}"`;
  return { path: ["version"], message };
}

function interpret(
  value: Json,
  folder: string,
  lineAt: (path: Fault["path"]) => string,
): Pick<Config, "parallel" | "targets"> | Fault[] {
  const outdated = versionFault(value);
  if (outdated) return [outdated];
  const { data, error } = configSchema.safeParse(value, { error: withValidKeys });
  if (error) return faultsOf(error.issues, value);
  const faults: Fault[] = [];
  const targets: ConfigTarget[] = [];
  for (const [name, stated] of Object.entries(data.targets)) {
    const { stack, sources, kubeconfig, ...rest } = { ...data.defaults, ...stated };
    if (!stack || !sources) {
      faults.push({
        path: ["targets", name],
        message: `needs ${stack ? "sources" : "a stack"}, here or in defaults`,
      });
      continue;
    }
    // As objects, they cannot be taken for those of -f in a saved plan, whose paths start elsewhere.
    const parsed = sources.map((source) => (typeof source === "string" ? parseSource(source) : source));
    const target = {
      ...rest,
      name,
      stack,
      sources: parsed,
      kubeconfig: kubeconfig && resolve(folder, kubeconfig),
    };
    const where = (key: string): Fault["path"] =>
      key in stated ? ["targets", name, key] : ["defaults", key];
    faults.push(...variableFaults(target, where, lineAt));
    targets.push(target);
  }
  if (faults.length + targets.length === 0) faults.push({ path: ["targets"], message: "must hold a target" });
  return faults.length > 0 ? faults : { parallel: data.parallel, targets };
}

interface Loaded {
  readonly config: Config;
  readonly warnings: readonly Problem[];
}

/** Throws all of a file's problems together, each with its line. */
export function parseConfig(content: Uint8Array, file: string, folder: string): Loaded {
  const { value, lineOf, warnings } = parseYamlFile(content, file);
  const result = interpret(
    value,
    folder,
    (path) => decodeText(content, file).split("\n")[lineOf(path) - 1] ?? "",
  );
  if (!Array.isArray(result)) return { config: { file, folder, ...result }, warnings };
  const problems = result.map((fault) => ({
    message: `${pathText(fault.path)} ${fault.message}`,
    source: { file, line: lineOf(fault.path) },
  }));
  throw new TrueupError(
    "input",
    problems.sort((a, b) => a.source.line - b.source.line),
  );
}

export async function loadConfig(given: string, cwd: string): Promise<Loaded> {
  const path = resolve(cwd, given);
  const content = await readFile(path).catch((error) => {
    throw new TrueupError("input", `cannot read the config: ${messageOf(error)}`);
  });
  return parseConfig(content, relative(cwd, path), dirname(path));
}
