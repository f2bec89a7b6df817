import { readFile } from "node:fs/promises";
import { dirname, relative, resolve } from "node:path";
import { inputError, messageOf, type Problem } from "../core/errors.js";
import { type Json, own } from "../core/objects/json.js";
import { pathText } from "../core/objects/path.js";
import { decodeText } from "../core/text.js";
import { parseSource } from "../manifests/source.js";
import { namesIn } from "../manifests/substitute/references.js";
import { parseYamlFile } from "../manifests/yaml/parse.js";
import { type Fault, faultsOf, withValidKeys } from "./issues.js";
import { CONFIG_VERSION, configSchema } from "./schema.js";
import type { Config, ConfigTarget } from "./target.js";

/** The version is checked first and alone, since a newer file's other keys would only be noise. */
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
    // As objects, the sources cannot be taken for those of -f in a saved plan, whose paths start elsewhere.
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
  throw inputError(problems.sort((a, b) => a.source.line - b.source.line));
}

export async function loadConfig(given: string, cwd: string): Promise<Loaded> {
  const path = resolve(cwd, given);
  const content = await readFile(path).catch((error) => {
    throw inputError(`cannot read the config: ${messageOf(error)}`);
  });
  return parseConfig(content, relative(cwd, path), dirname(path));
}

/**
 * The faults in a target's variables that the schema cannot see. `where` gives the path of a setting in the file, and
 * `lineAt` the text of the line that a path is on.
 */
function variableFaults(
  { stack, namespace = "", images = [], variables = {} }: ConfigTarget,
  where: (setting: string) => Fault["path"],
  lineAt: (path: Fault["path"]) => string,
): Fault[] {
  const settings = Object.entries({ stack: [stack], namespace: [namespace], images });
  const inSettings = settings.flatMap(([setting, texts]) =>
    texts.flatMap(namesIn).flatMap((name) => {
      const path = where(setting);
      if (!Object.hasOwn(variables, name))
        return { path, message: `uses ${name}, which is not among the target's variables` };
      return variables[name]?.sensitive
        ? { path, message: `is shown, so it cannot use the sensitive ${name}` }
        : [];
    }),
  );
  const inDefaults = Object.entries(variables).flatMap(([name, { default: fallback, sensitive }]) => {
    const path = [...where("variables"), name, "default"];
    // A chart gets whole numbers on its command line.
    if (sensitive && fallback !== undefined && typeof fallback !== "string")
      return { path, message: "must be text, as the variable is sensitive; put it in quotes" };
    const isRespelt =
      typeof fallback === "number" &&
      !lineAt(path)
        .split(/[\s:,{}]+/)
        .includes(String(fallback));
    return isRespelt
      ? { path, message: `would be the number ${fallback}; write that, or put it in quotes` }
      : [];
  });
  return [...inSettings, ...inDefaults];
}
