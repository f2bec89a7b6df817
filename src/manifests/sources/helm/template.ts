import { inputError } from "../../../core/errors.js";
import { decodeText } from "../../../core/text.js";
import { Reading } from "../../reading.js";
import { type HelmSource, type ReadOptions, redactUrl } from "../../source.js";
import { operand, runProgram } from "../program.js";
import { mayHoldBundle, withoutBundleSources } from "./source-comments.js";
import { valuesOf } from "./values.js";

export interface Printed {
  /** Absent when Helm failed. */
  readonly output?: string;
  readonly stderr: string;
}

function flagsOf(settings: Readonly<Record<string, string | undefined>>): string[] {
  return Object.entries(settings).flatMap(([flag, value]) => (value ? [`--${flag}=${value}`] : []));
}

async function onChart(
  args: readonly string[],
  operands: readonly string[],
  source: HelmSource,
  options: ReadOptions & { readonly input?: string },
  reading: Reading,
): Promise<Printed> {
  const shown = redactUrl(source.helm);
  const chart = source.repo ? source.helm : operand(source.helm, options.cwd);
  const where = flagsOf({ version: source.version, repo: source.repo });
  const result = await runProgram("helm", [...args, ...where, "--", ...operands, chart], options, reading);
  if (!result) throw inputError(`rendering chart ${shown} needs helm; install it on PATH`);
  if (!result.ok) return { stderr: result.stderr };
  // Helm reports a pull from a registry on stdout, before the first document.
  const output = decodeText(result.stdout, shown).replace(/^(?:(?:Pulled|Digest): .*\n)+/, "");
  return { output, stderr: result.stderr };
}

/** Runs `helm template`. */
export async function template(
  source: HelmSource,
  options: ReadOptions,
  reading: Reading,
  flags: readonly string[] = [],
): Promise<Printed> {
  const { args, input } = valuesOf(source, options.cwd);
  const namespace = flagsOf({ namespace: source.namespace ?? options.namespace });
  const all = ["template", "--include-crds", ...namespace, ...flags, ...args];
  const printed = await onChart(all, [source.release], source, { ...options, input }, reading);
  if (printed.output === undefined || !mayHoldBundle(printed.output)) return printed;
  const crds = await showCrds(source, options);
  return crds.output === undefined
    ? crds
    : { ...printed, output: withoutBundleSources(printed.output, crds.output) };
}

const crdsBySource = new WeakMap<HelmSource, Promise<Printed>>();

/** The files in the `crds/` folders of a chart and of all its subcharts. They need no values, so all renders share them. */
export function showCrds(source: HelmSource, options: ReadOptions): Promise<Printed> {
  const crds =
    crdsBySource.get(source) ?? onChart(["show", "crds"], [], source, options, new Reading(options.signal));
  crdsBySource.set(source, crds);
  return crds;
}

/** The chart's own `values.yaml`. */
export function showValues(source: HelmSource, options: ReadOptions, reading: Reading): Promise<Printed> {
  return onChart(["show", "values"], [], source, options, reading);
}

/** `helm template` could not use `lookup` before this minor version of Helm 3. */
const FIRST_MINOR = 13;

/** The flags with which the user's Helm takes `lookup` and `.Capabilities` from a server. */
export async function serverFlags(options: ReadOptions, reading: Reading): Promise<readonly string[]> {
  const result = await runProgram("helm", ["version", "--template={{.Version}}"], options, reading);
  const [version, major, minor] = /v(\d+)\.(\d+)/.exec(Buffer.from(result?.stdout ?? []).toString()) ?? [];
  if (major === "3" && Number(minor) < FIRST_MINOR) {
    throw inputError(
      `helm ${version} cannot render a chart for a cluster; install Helm 3.${FIRST_MINOR} or later`,
    );
  }
  // Without --validate, Helm 3 claims every API version that it was built with. Helm 4 refuses the flag.
  return ["--dry-run=server", "--disable-openapi-validation", ...(major === "3" ? ["--validate"] : [])];
}
