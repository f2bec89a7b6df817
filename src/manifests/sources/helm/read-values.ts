// A chart's values go through the same steps as manifests. What they come to reaches Helm on its standard input.
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { inputError, messageOf, orNothing, type TrueupError } from "../../../core/errors.js";
import { isObject, type Json, type JsonObject, mergeMaps } from "../../../core/objects/json.js";
import { valueAt } from "../../../core/objects/path.js";
import { leaves } from "../../../core/objects/redact.js";
import { decodeText } from "../../../core/text.js";
import { isCiphertext, mayBeEncrypted } from "../../ciphertext.js";
import { decrypt, textsOf } from "../../decrypt/documents.js";
import { type Leaf, pathsWhere } from "../../leaves.js";
import type { Reading } from "../../reading.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { mentions, type Variables } from "../../substitute/references.js";
import type { ResolvedChart } from "./values.js";

interface Values {
  readonly values: JsonObject;
  readonly sensitiveValues: readonly string[];
}

async function parsed(text: string, file: string, options: ReadOptions, reading: Reading): Promise<Values> {
  const { documents, pathsIn } = await decrypt(text, file, options, reading, { lastKeyWins: true });
  const maps = documents.map(({ value, position }) => {
    const refuse = (message: string, line: number): TrueupError =>
      inputError([{ message, source: { file, line } }]);
    if (!isObject(value)) throw refuse("a values file must hold a map", position.lineOf([]));
    const [left] = pathsWhere(value, isCiphertext);
    if (left)
      throw refuse("this value is encrypted, but the file has lost its sops metadata", position.lineOf(left));
    return value;
  });
  return {
    values: maps.reduce(mergeMaps, {}),
    sensitiveValues: maps.flatMap((map) =>
      pathsIn(map).flatMap((path) => textsOf(valueAt(map, path) as Leaf)),
    ),
  };
}

/** Undefined where Helm can read every file itself. */
async function fromFiles(
  source: HelmSource,
  options: ReadOptions,
  reading: Reading,
): Promise<Values | undefined> {
  const files = await Promise.all(
    (source.values ?? []).map(async (file) => {
      const bytes = await readFile(resolve(options.cwd, file)).catch((error) => new Error(messageOf(error)));
      return { file, bytes };
    }),
  );
  const variables = reading.substitution?.variables;
  const needsSteps = files.some(({ file, bytes }) => {
    const text = (!(bytes instanceof Error) && orNothing(() => decodeText(bytes, file))) || "";
    return mayBeEncrypted(text) || (variables !== undefined && mentions(text, variables));
  });
  if (!needsSteps) return undefined;
  // Helm reads its standard input once, so the files before and after such a one are merged here too.
  const all: Values[] = [];
  for (const { file, bytes } of files) {
    if (bytes instanceof Error) throw inputError(`cannot read ${file}: ${bytes.message}`);
    reading.charge(bytes.length, file);
    all.push(await parsed(decodeText(bytes, file), file, options, reading));
  }
  return {
    values: all.map(({ values }) => values).reduce(mergeMaps),
    sensitiveValues: all.flatMap(({ sensitiveValues }) => sensitiveValues),
  };
}

/** The source with its values decrypted and substituted. It is a new object, by which one reading's renders are known. */
export async function resolveChart(
  source: HelmSource,
  options: ReadOptions,
  reading: Reading,
): Promise<ResolvedChart> {
  const { substitution } = reading;
  const files = await fromFiles(source, options, reading);
  if (!files && !substitution) return { ...source };
  const names = new Set<string>();
  const [fileValues, set] = [files?.values, source.set].map(
    (values) => values && (substitution?.inValues(values, names) ?? values),
  );
  const variables: Variables = substitution?.variables ?? new Map();
  const given: Json = [fileValues ?? null, set ?? null];
  return {
    ...source,
    set,
    fileValues,
    substitution,
    literals: leaves(given).filter((text) => mentions(text, variables)),
    sensitiveValues: [
      ...(files?.sensitiveValues ?? []),
      ...[...variables].flatMap(([name, { text, sensitive }]) => (sensitive && names.has(name) ? text : [])),
    ],
  };
}
