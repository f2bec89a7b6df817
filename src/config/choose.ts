import type { ConnectOptions } from "../cluster/options.js";
import { unique } from "../core/collections.js";
import { inputError, refuseInput } from "../core/errors.js";
import { suggestion } from "../core/nearest.js";
import { type Config, type ConfigTarget, hasStack, type Settings } from "./target.js";

function named({ file, targets }: Config, names: readonly string[]): ConfigTarget[] {
  const known = targets.map(({ name }) => name);
  const unknown = names.filter((name) => !known.includes(name));
  refuseInput(unknown.map((name) => `${file} has no target "${name}". ${suggestion(name, known)}`));
  return targets.filter(({ name }) => names.includes(name));
}

/**
 * The named targets, or else all, in the file's order. Flags override a target, but one flag must not
 * send several to the same place: of several, `--stack` and `--context` pick those that agree.
 */
export function chooseTargets(
  config: Config,
  names: readonly string[],
  flags: Settings & Pick<ConnectOptions, "server" | "cluster">,
): readonly ConfigTarget[] {
  const { stack, namespace, context } = flags;
  const chosen = names.length > 0 ? named(config, names) : config.targets;
  if (chosen.length === 1) return chosen;
  // An unset variable in a script must not come to mean every cluster.
  if (context === "") throw inputError("--context is empty; name one, or leave it out to run every target");
  const ofStack = chosen.filter((target) => stack === undefined || hasStack(target, stack, namespace));
  const contexts = unique(ofStack.map((target) => target.context));
  const agreeing = ofStack.filter((target) => !context || contexts.length < 2 || target.context === context);
  const leftOut =
    names.length > 0 ? agreeing.length < chosen.length : agreeing.length === 0 && ofStack.length > 0;
  if (leftOut) {
    throw inputError("--stack and --context override one target at a time; name only that target");
  }
  const places = unique(agreeing.map((target) => `${target.kubeconfig} ${target.context}`));
  const files = unique(agreeing.map((target) => target.kubeconfig));
  if ((flags.kubeconfig && files.length > 1) || ((flags.server || flags.cluster) && places.length > 1)) {
    throw inputError(
      "--kubeconfig, --cluster and --server would send targets of different clusters to one; name one target",
    );
  }
  const homes = unique(agreeing.map((target) => target.namespace ?? target.stack.split("/").at(-2)));
  if (namespace && homes.length > 1) {
    throw inputError("-n would move the objects of several namespaces into one; name one target");
  }
  return agreeing;
}
