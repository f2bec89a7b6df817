import { TrueupError } from "../../../core/errors.js";
import { decodeText } from "../../../core/text.js";
import type { Reading } from "../../reading.js";
import { redactUrl } from "../../redact.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { operand, runProgram } from "../program.js";
import { CRD_ARGS } from "./crds.js";
import { renderFailure } from "./failure.js";
import { valuesOf } from "./values.js";

/** Runs `helm template`, and returns the documents that it printed. */
export async function template(source: HelmSource, options: ReadOptions, reading: Reading): Promise<string> {
  const shown = redactUrl(source.helm);
  const chart = source.repo ? source.helm : operand(source.helm, options.cwd);
  const settings = {
    namespace: source.namespace ?? options.namespace,
    version: source.version,
    repo: source.repo,
  };
  const values = valuesOf(source, options.cwd);
  const args = [
    "template",
    ...CRD_ARGS,
    ...Object.entries(settings).flatMap(([flag, value]) => (value ? [`--${flag}=${value}`] : [])),
    ...values.args,
    "--",
    source.release,
    chart,
  ];
  const result = await runProgram("helm", args, { ...options, input: values.input }, reading);
  if (!result) throw new TrueupError("input", `rendering chart ${shown} needs helm; install it on PATH`);
  if (!result.ok) throw await renderFailure(source, options.cwd, result.stderr);
  // Helm reports a pull from a registry on stdout, before the first document.
  return decodeText(result.stdout, shown).replace(/^(?:(?:Pulled|Digest): .*\n)+/, "");
}
