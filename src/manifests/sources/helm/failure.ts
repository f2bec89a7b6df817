import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { inputError, type TrueupError } from "../../../core/errors.js";
import type { Json } from "../../../core/objects/json.js";
import { hide, leaves } from "../../../core/objects/redact.js";
import { redactUrl } from "../../source.js";
import { parseYamlFile } from "../../yaml/parse.js";
import { diagnosis } from "../diagnosis.js";
import type { ResolvedChart } from "./values.js";

/** Why Helm could not render a chart, without any of the values that its own message may quote. */
export async function renderFailure(
  source: ResolvedChart,
  cwd: string,
  stderr: string,
  lookedUp: readonly string[] = [],
): Promise<TrueupError> {
  const shown = redactUrl(source.helm);
  const valueFiles = [join(source.helm, "values.yaml"), ...(source.values ?? [])];
  const own = await authorsMessage(
    stderr,
    valueFiles.map((file) => resolve(cwd, file)),
    [source.set ?? null, source.fileValues ?? null, source.sensitiveValues ?? null, lookedUp],
  );
  const flags = [
    source.repo && ` --repo ${redactUrl(source.repo)}`,
    ...(source.values ?? []).map((file) => ` -f ${file}`),
  ];
  const why = diagnosis(stderr, `helm template ${source.release} ${shown}${flags.join("")}`, own);
  return inputError(`helm could not render chart ${shown}${why}`);
}

/** What a chart says through `required` or `fail`. It is written for the user, but may quote values. */
async function authorsMessage(
  stderr: string,
  valueFiles: readonly string[],
  inline: Json,
): Promise<string | undefined> {
  const message = /execution error at \([^)\n]*\): \s*(.+)/.exec(stderr)?.[1];
  if (!message) return undefined;
  const given = [inline];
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
