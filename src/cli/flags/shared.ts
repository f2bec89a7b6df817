import { Option } from "commander";
import type { ConnectOptions } from "../../cluster/options.js";
import { parseDuration } from "../../config/duration.js";
import type { Settings } from "../../config/target.js";
import type { Given } from "../../config/variables.js";
import { inputError } from "../../core/errors.js";
import { EFFECT_TYPES, type EffectType } from "../../core/plan/plan.js";
import { VARIABLE_NAME } from "../../manifests/substitute/references.js";

/** The shared flags as parsed. One that was not given is missing, so that a config can supply it. */
export interface Flags extends Settings, Omit<ConnectOptions, "requestTimeoutMs" | "onRequest"> {
  readonly filename?: readonly string[];
  readonly kustomize?: readonly string[];
  readonly var?: Given;
  readonly image?: readonly string[];
  readonly enableExec?: boolean;
  readonly config?: string;
  readonly noConfig?: boolean;
  readonly target?: string;
  readonly parallel?: number;
  readonly refresh?: boolean;
  readonly regenerate?: readonly string[];
  readonly dryRun?: "server" | "client" | "none";
  readonly yes?: boolean;
  readonly logs?: boolean;
  readonly hooks?: boolean;
  readonly detailedExitcode?: boolean;
  readonly requestTimeout?: number;
}

export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

function effectTypes(text: string, earlier: readonly EffectType[] = []): EffectType[] {
  const type = EFFECT_TYPES.find((each) => each === text);
  if (type) return [...earlier, type];
  throw inputError(`--fail-on takes one of ${EFFECT_TYPES.join(", ")}, not "${text}"`);
}

/** The messages quote no value, since it may be sensitive. */
function assignment(text: string, earlier: Given = new Map()): Given {
  const name = text.slice(0, Math.max(0, text.indexOf("=")));
  const value = text.slice(name.length + 1);
  if (!VARIABLE_NAME.test(name))
    throw inputError("--var takes NAME=VALUE, with letters, digits and _ in the name");
  if ((earlier.get(name) ?? value) !== value)
    throw inputError(`--var ${name} is given twice, with different values`);
  return new Map([...earlier, [name, value]]);
}

export function wholeNumber(what: string, least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw inputError(`${what} takes a whole number from ${least} up, not "${text}"`);
  };
}

export function duration(flag: string): (text: string) => number {
  return (text) => {
    try {
      return parseDuration(text);
    } catch (cause) {
      throw inputError(`${flag}: ${(cause as Error).message}`, { cause });
    }
  };
}

/** The flags that several commands share. */
export const FLAG = {
  filename: new Option(
    "-f, --filename <source>",
    "a file, a folder, - for stdin, a URL or a git source (repeatable)",
  ).argParser(repeated),
  kustomize: new Option("-k, --kustomize <folder>", "a kustomization (repeatable)").argParser(repeated),
  recursive: new Option("-R, --recursive", "read subfolders too; --recursive=false leaves them out"),
  var: new Option(
    "--var <name=value>",
    "a variable's value; with -f or -k it declares the variable (repeatable)",
  ).argParser(assignment),
  image: new Option(
    "--image <image>",
    "set an image wherever its repository is used: REPO:TAG, REPO@DIGEST or OLD=NEW:TAG (repeatable)",
  ).argParser(repeated),
  enableExec: new Option("--enable-exec", "run the programs of the config's exec sources"),
  config: new Option("--config <file>", "the config to read, instead of the nearest trueup.yaml"),
  // --no-config is a switch of its own, and not the negation of --config, which takes a file.
  noConfig: Object.assign(
    new Option("--no-config", "run also where a trueup.yaml pins the stack to another cluster"),
    { negate: false },
  ),
  target: new Option("--target <target>", "the config's target to use"),
  stack: new Option("--stack <stack>", "the stack, as [NAMESPACE/]NAME"),
  namespace: new Option("-n, --namespace <namespace>", "the namespace of whatever names none"),
  createNamespace: new Option(
    "--create-namespace",
    "create the default namespace if it is missing, as a member",
  ),
  selector: new Option(
    "-l, --selector <selector>",
    "only objects with these labels, in the input and the prune",
  ),
  mode: new Option("--mode <mode>", "defaults to the config's, then the stack's last, then set").choices([
    "set",
    "merge",
  ]),
  noPrune: new Option("--no-prune", "leave members that the input lacks"),
  // Listed before --no-prune, --prune keeps commander from making `true` the default.
  prune: new Option("--prune", "prune, also where the config says not to").hideHelp(),
  allow: new Option(
    "--allow <guard>",
    "lift a guard: GUARD or GUARD=KIND[.GROUP]/[NAMESPACE/]NAME (repeatable)",
  ).argParser(repeated),
  maxDeletes: new Option(
    "--max-deletes <n>",
    "the most objects to prune; replaces the mass-delete limit",
  ).argParser(wholeNumber("--max-deletes", 0)),
  failOn: new Option("--fail-on <type>", "stop before any write if the plan has such an effect (repeatable)")
    .choices(EFFECT_TYPES)
    .argParser(effectTypes),
  restartStale: new Option(
    "--restart-stale",
    "restart the workloads that would keep running with old config",
  ),
  forceConflicts: new Option("--force-conflicts", "merge takes the fields that other managers own"),
  exact: new Option("--exact", "set also removes the fields of unknown managers"),
  refresh: new Option("--refresh", "dry-run every object, also those known to be unchanged"),
  regenerate: new Option(
    "--regenerate <object>",
    "make a chart's generated values anew in KIND[.GROUP]/[NAMESPACE/]NAME (repeatable)",
  ).argParser(repeated),
  dryRun: new Option(
    "--dry-run [where]",
    "only plan; bare, it means server, and client needs only read rights",
  )
    .choices(["server", "client", "none"])
    .preset("server"),
  yes: new Option("-y, --yes", "do not ask; this lifts no guard"),
  wait: new Option("--wait", "wait until every member is ready, and prune only then"),
  rollbackOnFailure: new Option(
    "--rollback-on-failure",
    "wait, and put back what the run changed if it fails",
  ),
  retry: new Option("--retry", "run the input that the last undo took back"),
  logs: new Option("--logs", "print the logs of hooks, and the last lines of containers that crash"),
  noHooks: new Option("--no-hooks", "start no hook"),
  timeout: new Option("--timeout <duration>", "the limit on each wait (default: 5m)").argParser(
    duration("--timeout"),
  ),
  lockTimeout: new Option(
    "--lock-timeout <duration>",
    "how long to wait for another run of the stack (default: 0s)",
  ).argParser(duration("--lock-timeout")),
  parallel: new Option("--parallel <n>", "the most targets at a time (default: 4)").argParser(
    wholeNumber("--parallel", 1),
  ),
  output: new Option("-o, --output <format>", "the format of the result").choices([
    "text",
    "json",
    "markdown",
  ]),
  verbose: new Option("-v, --verbose", "show each request with its timing, and stack traces"),
};

export const SOURCE_FLAGS = [FLAG.filename, FLAG.recursive, FLAG.kustomize];
export const SUBSTITUTE_FLAGS = [FLAG.var, FLAG.image];
export const STACK_FLAGS = [FLAG.stack, FLAG.namespace];
export const GUARD_FLAGS = [FLAG.allow, FLAG.maxDeletes, FLAG.failOn];
export const PLAN_FLAGS = [
  FLAG.prune,
  FLAG.noPrune,
  ...GUARD_FLAGS,
  FLAG.restartStale,
  FLAG.forceConflicts,
  FLAG.exact,
  FLAG.refresh,
];
export const WAIT_FLAGS = [FLAG.wait, FLAG.timeout, FLAG.lockTimeout];
export const RUN_FLAGS = [FLAG.dryRun, FLAG.yes, ...WAIT_FLAGS];
export const UNDO_FLAGS = [FLAG.rollbackOnFailure, FLAG.retry];
export const OUTPUT_FLAGS = [FLAG.output, FLAG.verbose];

/** Flags that a command takes without offering them, so that one list of flags serves a whole script. */
export function unlisted(...options: readonly Option[]): Option[] {
  return options.map((option) => new Option(option.flags).hideHelp());
}

/** kubectl's connection flags, and `--concurrency`. Each is named as `ConnectOptions` names it. */
export const CONNECTION_FLAGS = [
  new Option("--kubeconfig <file>", "the kubeconfig, instead of $KUBECONFIG or ~/.kube/config"),
  new Option("--context <context>", "the kubeconfig's context"),
  new Option("--cluster <name>", "the kubeconfig's cluster"),
  new Option("--user <name>", "the kubeconfig's user"),
  new Option("-s, --server <url>", "the API server"),
  new Option("--token <token>", "a bearer token"),
  new Option("--certificate-authority <file>", "the server's certificate authority"),
  new Option("--client-certificate <file>", "a client certificate"),
  new Option("--client-key <file>", "its key"),
  new Option("--insecure-skip-tls-verify", "do not check the server's certificate"),
  new Option("--tls-server-name <name>", "the name in the server's certificate"),
  new Option("--username <name>", "a user for basic authentication"),
  new Option("--password <password>", "its password"),
  new Option("--as <user>", "the user to impersonate"),
  new Option("--as-group <group>", "a group to impersonate (repeatable)").argParser(repeated),
  new Option("--as-uid <uid>", "the UID to impersonate"),
  new Option("--disable-compression", "ask for uncompressed answers"),
  new Option("--request-timeout <duration>", "the limit on one request (default: 60s)").argParser(
    duration("--request-timeout"),
  ),
  new Option("--concurrency <n>", "the most requests in flight to one cluster (default: 32)").argParser(
    wholeNumber("--concurrency", 1),
  ),
].map((option) => option.helpGroup("Connection options:"));
