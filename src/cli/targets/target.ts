import type { ConnectOptions } from "../../cluster/options.js";
import { CONFIG_NAME, findConfig } from "../../config/find.js";
import { type Config, type ConfigTarget, type Declarations, hasStack } from "../../config/target.js";
import { type Given, placed, resolveVariables } from "../../config/variables.js";
import { unique } from "../../core/collections.js";
import { inputError, orNothing, refuseInput } from "../../core/errors.js";
import { parseAllowance } from "../../core/guards/allow.js";
import { suggestion } from "../../core/nearest.js";
import { parseStack } from "../../core/objects/marks.js";
import { parseSelector } from "../../core/objects/selector.js";
import type { PlanOptions } from "../../core/plan/options.js";
import { type Env, type ManifestSource, parseSource } from "../../manifests/source.js";
import { parseImageRules } from "../../manifests/substitute/images.js";
import { namesIn } from "../../manifests/substitute/references.js";
import type { Flags } from "../flags/shared.js";
import type { Invocation } from "../invocation.js";

/** One stack on one cluster, as the flags and the config together describe it. */
export interface Target {
  readonly name?: string;
  /** The file that the target is from. */
  readonly config?: string;
  /** The config's targets that this command does not run. */
  readonly unchosen?: readonly ConfigTarget[];
  /** What the flags alone say of the connection, which goes for those targets too. */
  readonly connectFlags?: ConnectOptions;
  /** The target is from flags alone, and a config that pins its stack to other clusters stops it. */
  readonly heedsPins?: boolean;
  readonly sources: readonly ManifestSource[];
  /** What the sources' paths are relative to. */
  readonly folder: string;
  readonly declared: Declarations;
  readonly given: Given;
  readonly settingVariables?: readonly string[];
  /** The target's images, which must all match. Those of the flags need to match in only one chosen target. */
  readonly images: readonly string[];
  readonly flagImages: readonly string[];
  /** How many targets the command has chosen. */
  readonly chosen?: number;
  readonly enableExec?: boolean;
  readonly recursive?: boolean;
  readonly skipLinkedFolders?: boolean;
  readonly connect: ConnectOptions;
  readonly options: PlanOptions;
  readonly wait?: boolean;
  readonly logs?: boolean;
  readonly timeoutMs?: number;
  readonly lockTimeoutMs: number;
  readonly wave: number;
  readonly parallel: number;
}

const DEFAULT_PARALLEL = 4;

function sourcesOf({ filename = [], kustomize = [] }: Flags): ManifestSource[] {
  return [...filename, ...kustomize.map((folder) => ({ kustomize: folder }))];
}

export function hasSources(flags: Flags): boolean {
  return sourcesOf(flags).length > 0;
}

/** Flags override the target, except that allowances add up, so that a plan's hint works as printed, and so does `failOn`. */
export function targetOf(
  invocation: Invocation,
  flags: Flags,
  from?: { config: Config; configured: ConfigTarget },
): Target {
  // The engine checks these flags too, but reports only once the sources are read, and stdin may never end.
  for (const allowance of flags.allow ?? []) parseAllowance(allowance);
  parseSelector(flags.selector ?? "");
  const { var: given = new Map(), image: flagImages = [], enableExec } = flags;
  parseImageRules(flagImages);
  const declaredByFlags = !from && hasSources(flags) ? [...given.keys()] : [];
  const {
    name,
    sources = sourcesOf(flags),
    cluster,
    wave = 0,
    variables: declared = Object.fromEntries(declaredByFlags.map((each) => [each, {}])),
    settingVariables,
    images = [],
    ...settings
  }: Partial<ConfigTarget> = from?.configured ?? {};
  const all = { ...settings, ...flags };
  // A bare name that fits the target names its stack, and not a namesake in the context's namespace.
  if (
    from &&
    flags.stack &&
    !flags.stack.includes("/") &&
    hasStack(from.configured, flags.stack, flags.namespace)
  )
    all.stack = from.configured.stack;
  const { stack, mode, selector, prune, maxDeletes, forceConflicts, refresh, exact, ignore, mask, managers } =
    all;
  return {
    name,
    config: from?.config.file,
    heedsPins: !from && !flags.noConfig,
    sources,
    folder: from?.config.folder ?? invocation.cwd,
    ...{ declared, given, settingVariables, images, flagImages, enableExec },
    recursive: all.recursive,
    // An empty flag, as from an unset variable, must not send a target to the current context.
    connect: {
      ...all,
      kubeconfig: flags.kubeconfig || settings.kubeconfig,
      context: flags.context || settings.context,
      requestTimeoutMs: flags.requestTimeout,
    },
    options: {
      ...{ stack, mode, selector, prune, maxDeletes, forceConflicts, refresh, cluster },
      ...{ exact, ignore, mask, managers },
      namespace: flags.namespace || settings.namespace,
      createNamespace: all.createNamespace,
      allow: unique([...(settings.allow ?? []), ...(flags.allow ?? [])]),
      failOn:
        settings.failOn || flags.failOn
          ? unique([...(settings.failOn ?? []), ...(flags.failOn ?? [])])
          : undefined,
      restartStale: all.restartStale,
      readiness: settings.readiness,
      regenerate: flags.regenerate,
      hooks: flags.hooks === false ? false : undefined,
      rollbackOnFailure: all.rollbackOnFailure,
      retry: flags.retry,
      dryRun: flags.dryRun === "none" ? undefined : flags.dryRun,
    },
    wait: all.rollbackOnFailure || all.wait,
    logs: flags.logs,
    timeoutMs: all.timeout,
    lockTimeoutMs: all.lockTimeout ?? 0,
    wave,
    parallel: flags.parallel ?? from?.config.parallel ?? DEFAULT_PARALLEL,
  };
}

export async function configFor(invocation: Invocation, flags: Flags): Promise<Config | undefined> {
  const path = flags.config ?? findConfig(invocation.cwd);
  if (path === undefined) return undefined;
  const { loadConfig } = await import("../../config/load.js");
  const { config, warnings } = await loadConfig(path, invocation.cwd);
  const { problemLines } = await import("../../render/text.js");
  for (const warning of warnings) invocation.note(problemLines("warning", warning, invocation.noteStyle));
  return config;
}

/**
 * What a command that reads the config is to work on: the flags' sources, else the named targets, else all of them. Of
 * several targets, `--stack` picks those that have it. With `stackOnlyPicks` the flag also filters a single target, so
 * that another stack does not get that target's cluster and allowances.
 */
export async function selectTargets(
  invocation: Invocation,
  flags: Flags,
  names: readonly string[],
  stackOnlyPicks = false,
): Promise<Target[]> {
  const targets = await targetsFor(invocation, flags, names, stackOnlyPicks);
  checkDeclared(targets, invocation.env);
  return targets;
}

async function targetsFor(
  invocation: Invocation,
  flags: Flags,
  names: readonly string[],
  stackOnlyPicks: boolean,
): Promise<Target[]> {
  if (hasSources(flags)) {
    if (names.length === 0 && flags.config === undefined) return [targetOf(invocation, flags)];
    const extra =
      names.length > 0 ? `"${names[0]}" names no target. Each file needs its own -f` : "--config has no use";
    throw inputError(`${CONFIG_NAME} is ignored with -f or -k, so ${extra}.`);
  }
  if (flags.noConfig) throw inputError("--no-config needs manifests from -f or -k");
  const stated = await configFor(invocation, flags);
  const config = stated && {
    ...stated,
    targets: stated.targets.map((configured) => placed(configured, flags.var ?? new Map(), invocation.env)),
  };
  if (!config && names.length > 0) {
    throw inputError(`"${names[0]}" names a target, but there is no ${CONFIG_NAME} here or above`);
  }
  if (!config) return [targetOf(invocation, flags)];
  const { chooseTargets } = await import("../../config/choose.js");
  const { stack, namespace } = flags;
  const chosen = chooseTargets(config, names, flags).filter(
    (configured) =>
      !stackOnlyPicks || names.length > 0 || stack === undefined || hasStack(configured, stack, namespace),
  );
  // A target whose stack lacks a variable's value has no stack to share.
  const unchosen = config.targets.filter(
    (configured) => !chosen.includes(configured) && orNothing(() => parseStack(configured.stack, "default")),
  );
  // A target that is planned states all of its rules, so one that is taken out of the file is forgotten.
  const noRules = stackOnlyPicks ? {} : { ignore: [], mask: [], managers: {}, readiness: [] };
  return chosen.length > 0
    ? chosen.map((configured) => ({
        ...targetOf(invocation, flags, { config, configured: { ...noRules, ...configured } }),
        unchosen,
        chosen: chosen.length,
        connectFlags: flags,
      }))
    : [targetOf(invocation, flags)];
}

export function onlyTarget(targets: readonly Target[], how: string): Target {
  const [target, other] = targets;
  if (target && !other) return target;
  throw inputError(`this takes one target; ${how}: ${targets.map(({ name }) => name).join(", ")}`);
}

export function requireSources({ program }: Invocation, { sources }: Target): void {
  if (sources.length > 0) return;
  throw inputError(
    `no manifests: give -f or -k, or run a ${CONFIG_NAME} with "${program} sync" ("${program} init" writes one)`,
  );
}

/** The files, folders, kustomizations and charts of a target that may be on this machine, relative to its folder. */
export function localPaths({ sources }: Target): string[] {
  return sources.flatMap((given) => {
    const source = typeof given === "string" ? parseSource(given) : given;
    if (given === "-" || "git" in source || "url" in source || "exec" in source) return [];
    return "path" in source ? source.path : "helm" in source ? source.helm : source.kustomize;
  });
}

/** Refuses a `--var` that none of the targets declares, and a stack or namespace that lacks a value. */
function checkDeclared(targets: readonly Target[], env: Env): void {
  const declared = [...new Set(targets.flatMap(({ declared }) => Object.keys(declared)))];
  const unknown = [...(targets[0]?.given.keys() ?? [])].filter((name) => !declared.includes(name));
  const hint = (name: string): string =>
    declared.length > 0 ? suggestion(name, declared) : "Declare it under the target's variables.";
  refuseInput(
    unknown.map((name) => `nothing uses --var ${name}: no chosen target declares it. ${hint(name)}`),
  );
  for (const { declared, given, options, name: target } of targets) {
    const { faults } = resolveVariables(declared, given, env);
    const names = new Set(namesIn(`${options.stack} ${options.namespace}`));
    refuseInput(
      [...faults].flatMap(([name, fault]) => (names.has(name) ? `target ${target}: ${fault}` : [])),
    );
  }
}
