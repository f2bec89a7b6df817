// kubectl's flags for apply and diff, with kubectl's meanings.
import { Option } from "commander";
import { inputError } from "../../core/errors.js";
import { duration, FLAG, type Flags, repeated, wholeNumber } from "../flags/shared.js";

export interface KubectlFlags extends Flags {
  readonly serverSide?: boolean;
  readonly fieldManager?: string;
  readonly pruneAllowlist?: readonly string[];
  readonly pruneWhitelist?: readonly string[];
  readonly showManagedFields?: boolean;
  readonly warningsAsErrors?: boolean;
  readonly v?: number;
  readonly all?: boolean;
  readonly applyset?: string;
  readonly overwrite?: boolean;
  readonly force?: boolean;
  readonly validate?: "Strict" | "Warn" | "Ignore";
  readonly cascade?: "Background" | "Foreground" | "Orphan";
  readonly gracePeriod?: number;
  readonly subresource?: string;
  readonly interactive?: boolean;
  readonly output?: string;
  readonly template?: string;
  readonly allowMissingTemplateKeys?: boolean;
}

/** A flag that means its first word when bare. kubectl still reads `true` and `false` for these. */
function worded(flag: string, description: string, meanings: Readonly<Record<string, string>>): Option {
  const words = Object.keys(meanings).filter((word) => word !== "true" && word !== "false");
  return new Option(`${flag} [how]`, description)
    .choices(words)
    .preset(words[0])
    .argParser((given) => {
      if (Object.hasOwn(meanings, given.toLowerCase())) return meanings[given.toLowerCase()];
      throw inputError(`${flag} takes ${words.join(", ")}, not "${given}"`);
    });
}

/** Flags of kubectl's, and of our other commands, that have no counterpart here; and what to do instead. */
const UNSUPPORTED = {
  "--record": "A command line can hold credentials. Put a kubernetes.io/change-cause annotation in the file.",
  "--openapi-patch": "Leave it out: the server computes every change.",
  "--show-secrets": "Secret values are never printed. Read one with kubectl get.",
  "--cache-dir <value>": "Leave it out: nothing is cached on disk.",
  "--kuberc <value>": "Give its defaults as flags.",
  "--match-server-version": "Leave it out: trueup is not tied to one server version.",
  "--log-flush-frequency <value>": "Leave it out: --verbose writes each line at once.",
  "--vmodule <value>": "Use --verbose.",
  "--profile <value>": "Use --verbose for timings, or NODE_OPTIONS=--cpu-prof.",
  "--profile-output <value>": "Use NODE_OPTIONS=--cpu-prof-name.",
  "--stack <value>": "Use merge or plan, which keep a stack.",
  "-y, --yes": "Leave it out: nothing is asked without --interactive.",
};

export const UNSUPPORTED_FLAGS = Object.entries(UNSUPPORTED).map(([flags, instead]) => ({
  option: new Option(flags).hideHelp(),
  instead,
}));

export const COMMON_FLAGS = [
  // kubectl splits the value of -f at commas.
  new Option(FLAG.filename.flags, FLAG.filename.description).argParser((value, earlier: string[] = []) => [
    ...earlier,
    ...(value.includes("://") ? [value] : value.split(",")),
  ]),
  FLAG.recursive,
  FLAG.kustomize,
  FLAG.namespace,
  FLAG.selector,
  new Option("--server-side", "treat a field of another manager's as a conflict"),
  new Option("--force-conflicts", "with --server-side, take the fields that are in conflict"),
  new Option("--field-manager <name>", "the manager that owns the fields (default: trueup)"),
  new Option("--prune", "delete what was applied before and the input lacks"),
  new Option(
    "--prune-allowlist <kind>",
    "prune this GROUP/VERSION/KIND, not the default kinds (repeatable)",
  ).argParser(repeated),
  new Option("--prune-whitelist <kind>").argParser(repeated).hideHelp(),
  new Option("--show-managed-fields", "keep managedFields in printed objects"),
  new Option("--warnings-as-errors", "fail at the end if there was a warning"),
  new Option("--verbose", FLAG.verbose.description),
  new Option("-v, --v <level>", "any level above 0 means --verbose").argParser(wholeNumber("-v", 0)),
  ...UNSUPPORTED_FLAGS.map(({ option }) => option),
];

export const APPLY_FLAGS = [
  new Option("--all", "with --prune, consider every object, whatever its labels"),
  new Option("--applyset <parent>", "with --prune, the ApplySet's parent, as [RESOURCE[.GROUP]/]NAME"),
  new Option("--overwrite", "--overwrite=false stops at a field that someone else has changed"),
  new Option("--force", "delete and create an object whose change the server refuses as immutable"),
  FLAG.allow,
  worded("--dry-run", "write nothing", {
    client: "client",
    server: "server",
    none: "none",
    true: "client",
    false: "none",
  }),
  worded("--validate", "what an unknown field leads to", {
    strict: "Strict",
    warn: "Warn",
    ignore: "Ignore",
    true: "Strict",
    false: "Ignore",
  }),
  worded("--cascade", "what becomes of a deleted object's dependents", {
    background: "Background",
    foreground: "Foreground",
    orphan: "Orphan",
    true: "Background",
    false: "Orphan",
  }),
  new Option(
    "--grace-period <seconds>",
    "the time that a deleted object gets to end; -1 for its own",
  ).argParser((text) => (/^-\d+$/.test(text) ? -1 : wholeNumber("--grace-period", 0)(text))),
  new Option("--wait", "wait until pruned objects are gone"),
  new Option("--timeout <duration>", "the limit on each wait for a deletion (default: 5m)").argParser(
    duration("--timeout"),
  ),
  new Option("--subresource <name>", "with --server-side, write to this subresource, such as status"),
  new Option("-i, --interactive", "show what will be created, changed and pruned, and ask"),
  new Option("-o, --output <format>", "name, yaml, json, jsonpath=, jsonpath-file= or jsonpath-as-json="),
  new Option("--template <template>", "the template for -o jsonpath"),
  new Option("--allow-missing-template-keys", "=false makes a missing key in -o jsonpath an error"),
];
