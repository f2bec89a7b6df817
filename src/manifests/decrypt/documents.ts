// Decrypted values take the places of the encrypted ones in the parsed file, so lines are those that the user sees.
import { isUtf8 } from "node:buffer";
import { setMaxListeners } from "node:events";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isatty } from "node:tty";
import { groupBy } from "../../core/collections.js";
import { inputError, orNothing } from "../../core/errors.js";
import {
  entries,
  isList,
  isObject,
  type Json,
  type JsonObject,
  mapValues,
  own,
  stringifyJson,
  textAt,
} from "../../core/objects/json.js";
import { kindOf, type Manifest } from "../../core/objects/object.js";
import { child, valueAt } from "../../core/objects/path.js";
import { type FieldPath, isIdentity, withSensitiveFields } from "../../core/objects/secrecy.js";
import { isDecryptedInCluster } from "../../core/rules/kinds.js";
import { isCiphertext } from "../ciphertext.js";
import { type Leaf, pathsWhere } from "../leaves.js";
import type { Host } from "../source.js";
import { type Gatherer, runProgram, temporaryFolder } from "../sources/program.js";
import type { YamlOptions } from "../yaml/build.js";
import type { Document } from "../yaml/parse.js";
import { type Piece, splitStream } from "../yaml/split.js";

interface Parser extends Gatherer {
  eachDocument(piece: Piece, file: string, visit: (document: Document) => void, options?: YamlOptions): void;
}

interface Parsed extends Document {
  readonly piece: Piece;
}

export interface Decrypted {
  readonly documents: readonly Document[];
  /** Where a document, or any map within one, has decrypted values. */
  pathsIn(value: Json): FieldPath[];
  /** A manifest from the documents, with its decrypted fields and values named as sensitive. */
  asSensitive(manifest: Manifest): Manifest;
}

interface DecryptOptions extends YamlOptions {
  /** A program has written the text, and may have reordered, added or changed what was in the clear. */
  readonly rendered?: boolean;
}

/** The keys of the `sops` metadata that say which values are encrypted. */
const SELECTOR = /^(?:un)?encrypted_(?:comment_)?(?:regex|suffix)$/;

/** The MAC is the same in all the documents that were encrypted as one file. */
function macOf({ value }: Document): string | undefined {
  const mac = textAt(value, "sops", "mac");
  return isCiphertext(mac) && !isDecryptedInCluster(value) ? mac : undefined;
}

function withoutMetadata(value: Json): JsonObject {
  return isObject(value) ? mapValues(value, (item, key) => (key === "sops" ? undefined : item)) : {};
}

/** What sops makes of a file with an unknown extension. As a chart's values, it would set nothing. */
function isBinary({ value, piece }: Parsed): boolean {
  return /^\s*\{/.test(piece.text) && isCiphertext(own(value, "data")) && entries(value).length === 2;
}

/** sops passes over a null, and authenticates each value with its keys alone. */
function onlyCiphertext(value: Json): Json {
  if (isList(value)) return value.map(onlyCiphertext);
  if (isObject(value)) return mapValues(value, onlyCiphertext);
  return isCiphertext(value) ? value : null;
}

function inputFor(group: readonly Parsed[], rendered: boolean): Encrypted {
  if (!rendered) {
    const text = [...new Set(group.map(({ piece }) => piece))].map((piece) => piece.text).join("\n---\n");
    return { text, type: orNothing(() => JSON.parse(text)) ? "json" : "yaml", verbatim: true };
  }
  // A patch may have added a plain value where sops expects only encrypted ones.
  const documents = group.map(({ value }) => {
    const keys = entries(own(value, "sops")).filter(([key]) => !SELECTOR.test(key));
    const sops = { ...Object.fromEntries(keys), encrypted_regex: ".*" };
    return stringifyJson({ ...mapValues(withoutMetadata(value), onlyCiphertext), sops });
  });
  return { text: documents.join("\n---\n"), type: "yaml", verbatim: false };
}

function parseAll(text: string, file: string, reading: Parser, options?: YamlOptions): Parsed[] {
  const parsed: Parsed[] = [];
  for (const piece of splitStream(text))
    reading.eachDocument(piece, file, (document) => parsed.push({ ...document, piece }), options);
  return parsed;
}

/** The documents of a text, of which any number may be encrypted. */
export async function decrypt(
  text: string,
  file: string,
  host: Host,
  reading: Parser,
  { rendered = false, ...yaml }: DecryptOptions = {},
): Promise<Decrypted> {
  const decryptedKeys = new WeakMap<object, Set<string | number>>();
  const merge = (value: Json, plain: Json | undefined): Json => {
    const keys = new Set<string | number>();
    const mergeChild = (item: Json, key: string | number): Json => {
      const twin = child(plain, key);
      if (!isCiphertext(item)) return merge(item, twin);
      keys.add(key);
      return twin ?? item;
    };
    if (!isList(value) && !isObject(value)) return value;
    const copy = isList(value) ? value.map(mergeChild) : mapValues(value, mergeChild);
    decryptedKeys.set(copy, keys);
    return copy;
  };

  const parsed = parseAll(text, file, reading, yaml);
  const values = new Map<Document, Json>();
  const decryptGroup = async (group: readonly Parsed[]): Promise<void> => {
    if (group.some(isBinary)) {
      const how = "encrypt it again with --input-type yaml --output-type yaml";
      throw inputError(`${file} was encrypted as a binary file, in one piece; ${how}`);
    }
    const output = await inTurn(reading, host, () => runSops(inputFor(group, rendered), file, host, reading));
    const plain = parseAll(Buffer.from(output).toString(), `${file} (decrypted)`, reading, yaml);
    if (plain.length !== group.length) throw inputError(`sops gave other documents than ${file} holds`);
    for (const [index, document] of group.entries()) {
      const encrypted = withoutMetadata(document.value);
      // sops gives an empty document its metadata too.
      values.set(document, entries(encrypted).length > 0 ? merge(encrypted, plain[index]?.value) : null);
    }
  };
  const groups = [...groupBy(parsed, macOf)].filter(([mac]) => mac !== undefined);
  // The failure that is reported must not depend on which sops ends first.
  for (const result of await Promise.allSettled(groups.map(([, group]) => decryptGroup(group))))
    if (result.status === "rejected") throw result.reason;
  const pathsIn = (root: Json): FieldPath[] =>
    pathsWhere(root, (_leaf, path) => {
      const parent = valueAt(root, path.slice(0, -1));
      return decryptedKeys.get(Object(parent))?.has(path.at(-1) ?? "") === true;
    });
  return {
    documents: parsed
      .map((each) => ({
        value: values.has(each) ? (values.get(each) ?? null) : each.value,
        position: each.position,
      }))
      .filter(({ value }) => value !== null),
    pathsIn,
    asSensitive: (manifest) => asSensitive(manifest, pathsIn(manifest.object)),
  };
}

/** A decrypted value as the texts to look for. To hide every `true` would tell the value, and hide half a plan. */
export function textsOf(value: Leaf): string[] {
  const text = String(value);
  if (/^(?:true|false|\s*)$/.test(text)) return [];
  const bytes = Buffer.from(text, "base64");
  const isEncodedText = bytes.length >= 4 && bytes.toString("base64") === text && isUtf8(bytes);
  return isEncodedText ? [text, bytes.toString()] : [text];
}

function asSensitive(manifest: Manifest, decrypted: readonly FieldPath[]): Manifest {
  const { object } = manifest;
  const isSecretType = (path: FieldPath): boolean => kindOf(object) === "Secret" && path[0] === "type";
  const paths = decrypted.filter((path) => !isIdentity(path) && !isSecretType(path));
  if (paths.length === 0) return manifest;
  const sensitiveValues = paths.flatMap((path) => textsOf(valueAt(object, path) as Leaf));
  return { ...manifest, object: withSensitiveFields(object, paths), sensitiveValues };
}

interface Encrypted {
  readonly text: string;
  readonly type: "yaml" | "json";
  /** Whether the text is as sops wrote it, so that the MAC over all its values must fit. */
  readonly verbatim: boolean;
}

/** The causes by the exit codes in `cmd/sops/codes`. sops' own message can quote a value, so it is never shown. */
const CAUSES: Readonly<Record<number, string>> = {
  25: "a value that should be encrypted is not, or was moved or changed without sops",
  51: "it was changed without sops since it was encrypted (MAC mismatch). For a kustomization, give -k instead of a pipe",
  128: "none of its keys is available here. Set SOPS_AGE_KEY_FILE, or sign in to its key service",
};

/** The plain text as YAML, from the user's own sops. It comes through a pipe, and goes to no file. */
async function runSops(
  { text, type, verbatim }: Encrypted,
  file: string,
  host: Host,
  reading: Gatherer,
): Promise<Uint8Array> {
  // Before 3.10, sops reads only files. This one holds nothing but the encrypted text.
  const folder = temporaryFolder("trueup-sops-");
  try {
    const path = join(folder, `encrypted.${type}`);
    await writeFile(path, text);
    const args = ["--decrypt", "--output-type=yaml", ...(verbatim ? [] : ["--ignore-mac"]), path];
    const result = await runProgram("sops", args, host, reading);
    if (!result) throw inputError(`${file} is encrypted, and needs sops; install it on PATH`);
    if (result.ok) return result.stdout;
    const why =
      CAUSES[result.code ?? 0] ??
      "its message may hold Secret values; to see it, run `sops --decrypt` on the file";
    throw inputError(`sops could not decrypt ${file}: ${why}`);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** sops mostly waits for its key service. At a terminal it may ask for a passphrase or a touch, so there it runs alone. */
const AT_ONCE = isatty(2) ? 1 : 8;
const latestRuns = new WeakMap<Gatherer, Promise<unknown>[]>();

/** Starts a reading's run of sops once fewer than `AT_ONCE` of its earlier ones can still be running. */
function inTurn<T>(reading: Gatherer, { signal }: Host, run: () => Promise<T>): Promise<T> {
  // Each run listens to the signal, and Node warns of more than ten listeners.
  if (signal) setMaxListeners(0, signal);
  const latest = latestRuns.get(reading) ?? [];
  const result = Promise.resolve(latest.length < AT_ONCE ? undefined : latest.shift()).then(() => {
    signal?.throwIfAborted();
    return run();
  });
  latestRuns.set(reading, [...latest, result.catch(() => {})]);
  return result;
}
