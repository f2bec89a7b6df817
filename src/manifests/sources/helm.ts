import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { TrueupError } from "../../core/errors.js";
import { type Json, stringifyJson, textAt } from "../../core/objects/json.js";
import { describe, type Manifest, refOf, withMetadata } from "../../core/objects/object.js";
import { hide, leaves } from "../../core/objects/redact.js";
import { decodeText } from "../../core/text.js";
import type { Sink } from "../objects.js";
import type { Reading } from "../reading.js";
import { redactUrl } from "../redact.js";
import type { HelmSource, ReadOptions } from "../source.js";
import { parseYamlFile } from "../yaml/parse.js";
import { splitStream } from "../yaml/split.js";
import { diagnosis } from "./diagnosis.js";
import { operand, runProgram } from "./program.js";

const TEST_HOOKS = ["test", "test-success", "test-failure"];
const TEMPLATE_NAME = /^# Source: (.+)\n/;

export async function readChart(source: HelmSource, options: ReadOptions, reading: Reading): Promise<void> {
  const shown = redactUrl(source.helm);
  const output = decodeText(await render(source, options, reading), shown);
  const sink: Sink = {
    add: (manifest) => addRendered(manifest, source, reading),
    problem: (problem) => reading.problem(problem),
  };
  let file = shown;
  // Helm reports a pull from a registry on stdout, before the first document.
  for (const piece of splitStream(output.replace(/^(?:(?:Pulled|Digest): .*\n)+/, ""))) {
    const [comment = "", template = file] = TEMPLATE_NAME.exec(piece.text) ?? [];
    file = template;
    reading.parsePiece({ text: piece.text.slice(comment.length), line: 1 }, `${file} (rendered)`, sink);
    if (reading.turnIsOver()) await reading.pause();
  }
}

async function render(source: HelmSource, options: ReadOptions, reading: Reading): Promise<Uint8Array> {
  const shown = redactUrl(source.helm);
  const chart = source.repo ? source.helm : operand(source.helm, options.cwd);
  const valueFiles = (source.values ?? []).map((file) => resolve(options.cwd, file));
  const settings = {
    namespace: source.namespace ?? options.namespace,
    version: source.version,
    repo: source.repo,
  };
  const args = [
    "template",
    "--include-crds",
    ...Object.entries(settings).flatMap(([flag, value]) => (value ? [`--${flag}=${value}`] : [])),
    // Helm reads this flag as a line of CSV.
    ...valueFiles.map((file) => `--values="${file.replaceAll('"', '""')}"`),
    // On stdin, inline values keep their types and stay out of the process list.
    ...(source.set ? ["--values=-"] : []),
    "--",
    source.release,
    chart,
  ];
  const input = source.set && stringifyJson(source.set);
  const result = await runProgram("helm", args, { ...options, input }, reading);
  if (!result) throw new TrueupError("input", `rendering chart ${shown} needs helm; install it on PATH`);
  if (result.ok) return result.stdout;
  const own = await authorsMessage(result.stderr, [join(chart, "values.yaml"), ...valueFiles], source.set);
  const flags = [
    source.repo && ` --repo ${redactUrl(source.repo)}`,
    ...(source.values ?? []).map((file) => ` -f ${file}`),
  ];
  const why = diagnosis(result.stderr, `helm template ${source.release} ${shown}${flags.join("")}`, own);
  throw new TrueupError("input", `helm could not render chart ${shown}${why}`);
}

/** What a chart says through `required` or `fail`. It is written for the user, but may quote values. */
async function authorsMessage(
  stderr: string,
  valueFiles: readonly string[],
  set: Json | undefined,
): Promise<string | undefined> {
  const message = /execution error at \([^)\n]*\): \s*(.+)/.exec(stderr)?.[1];
  if (!message) return undefined;
  const given = [set ?? null];
  for (const file of valueFiles) {
    const content = await readFile(file).catch(() => new Uint8Array());
    try {
      given.push(parseYamlFile(content, file).value);
    } catch {
      // Values that only Helm can read cannot be masked.
      return undefined;
    }
  }
  const values = given.flatMap(leaves).filter((text) => text !== "true" && text !== "false");
  const lines = values.flatMap((text) => [text, ...text.split("\n")]);
  const forms = lines.flatMap((text) => [
    text,
    JSON.stringify(text).slice(1, -1),
    Buffer.from(text).toString("base64"),
  ]);
  return hide(
    message,
    forms.filter((text) => text.length > 3),
  );
}

function addRendered({ object, source }: Manifest, chart: HelmSource, reading: Reading): void {
  const annotation = textAt(object.metadata.annotations, "helm.sh/hook");
  const hooks = annotation?.split(",").map((hook) => hook.trim().toLowerCase());
  if (hooks && (chart.hooks === "skip" || hooks.every((hook) => TEST_HOOKS.includes(hook)))) return;
  if (hooks && chart.hooks !== "include") {
    const message = `${describe(refOf(object))} is a Helm hook (${annotation}), and trueup runs no hooks; on the chart's source, set \`hooks: skip\` to leave them out or \`hooks: include\` to treat them as ordinary objects`;
    reading.problem({ message, source });
    return;
  }
  // `helm install` puts what names no namespace into the release's.
  const namespace = object.metadata.namespace ? undefined : chart.namespace;
  reading.add({ object: namespace ? withMetadata(object, { namespace }) : object, source });
}
