// The last step of reading: variables and images go into what has been parsed, so a value can never add YAML.
import { isUtf8 } from "node:buffer";
import { isObject, type Json, mapValues } from "../../core/objects/json.js";
import { type KubeObject, kindOf, type Manifest } from "../../core/objects/object.js";
import { type FieldPath, isIdentity, withSensitiveFields } from "../../core/objects/secrecy.js";
import { takesOnlyText } from "../../core/rules/text-fields.js";
import { replaceLeaves } from "../leaves.js";
import { collectObjects, type Sink } from "../objects.js";
import type { ManifestSource, Used } from "../source.js";
import { type ImageRule, parseImageRules, withImages } from "./images.js";
import { mentions, referenceTo, substituteSetting, substituteText, type Variables } from "./references.js";

/** The variables and images of one reading, and which of them have been used. */
export class Substitution {
  readonly variables: Variables;
  readonly sensitiveValues: readonly string[];
  readonly used = {
    variables: new Set<string>(),
    inSources: new Set<string>(),
    outsideSecrets: new Set<string>(),
    images: new Set<string>(),
  } satisfies Used;
  readonly #images: readonly ImageRule[];

  constructor(variables: Variables = new Map(), images: readonly string[] = []) {
    this.variables = variables;
    this.sensitiveValues = [...variables.values()].flatMap(({ text, sensitive }) => (sensitive ? text : []));
    this.#images = parseImageRules(images);
  }

  /** The settings that choose what a source gives. A chart's values are left to `inValues`. */
  inSource<T extends Exclude<ManifestSource, string>>(source: T): T {
    const keys = "git" in source ? ["ref"] : "helm" in source ? ["version", "release", "namespace"] : [];
    const use = (name: string): void => {
      this.used.variables.add(name);
      this.used.inSources.add(name);
    };
    const settings = Object.entries(source).flatMap(([key, value]) =>
      keys.includes(key) && typeof value === "string"
        ? [[key, substituteSetting(`a source's ${key}`, value, this.variables, use)]]
        : [],
    );
    return { ...source, ...Object.fromEntries(settings) };
  }

  /** A chart's values. `names` gets the variables that they use. */
  inValues<T extends Json>(values: T, names: Set<string>): T {
    return replaceLeaves(values, (leaf) =>
      typeof leaf === "string" ? this.#inLeaf(leaf, true, [], (name) => names.add(name)) : leaf,
    );
  }

  /** Adds the manifest to the sink, or else its problems. `done` are texts that have been substituted already. */
  inManifest(manifest: Manifest, sink: Sink, done: readonly string[] = []): void {
    const { source } = manifest;
    const sensitive: FieldPath[] = [];
    const isSecret = kindOf(manifest.object) === "Secret";
    const use = (name: string, path: FieldPath): void => {
      if (!isSecret || isIdentity(path)) this.used.outsideSecrets.add(name);
      if (!this.variables.get(name)?.sensitive) return;
      sensitive.push([...path]);
      const message = `${name} is sensitive, so it cannot stand in ${path.join(".")}, which every plan shows`;
      if (isIdentity(path)) sink.problem({ message, source });
    };
    const { kind } = manifest.object;
    const given = isSecret ? this.#inEncoded(manifest.object, done) : manifest.object;
    const substituted = replaceLeaves(given, (leaf, path) =>
      typeof leaf === "string" && leaf.includes("${")
        ? this.#inLeaf(leaf, !takesOnlyText(kind, path), done, (name) => use(name, path))
        : leaf,
    );
    const add = ({ object }: Manifest): void => {
      const marked = withSensitiveFields(object, sensitive);
      const onUse = ({ image }: ImageRule): void => void this.used.images.add(image);
      sink.add({
        ...manifest,
        object: this.#images.length > 0 ? withImages(marked, this.#images, onUse) : marked,
      });
    };
    if (substituted === manifest.object) add(manifest);
    else {
      // A value may have emptied a name, or put a slash into it.
      const position = { lineOf: () => source.line, itemsOf: () => [] };
      collectObjects(substituted, source.file, position, { add, problem: (found) => sink.problem(found) });
    }
  }

  /** kustomize's generators and Helm's `b64enc` encode a reference along with the text around it. */
  #inEncoded(secret: KubeObject, done: readonly string[]): KubeObject {
    if (!isObject(secret.data) || this.variables.size === 0) return secret;
    const data = mapValues(secret.data, (value) => {
      const bytes = Buffer.from(typeof value === "string" && !value.includes("$") ? value : "", "base64");
      if (!isUtf8(bytes) || !mentions(bytes.toString(), this.variables)) return value;
      return Buffer.from(String(this.#inLeaf(bytes.toString(), false, done))).toString("base64");
    });
    return { ...secret, data };
  }

  #inLeaf(text: string, typed: boolean, done: readonly string[], onUse?: (name: string) => void): Json {
    const index = done.findIndex((each) => text.includes(each));
    const literal = done[index];
    if (literal !== undefined) {
      const parts = text
        .split(literal)
        .map((part) => this.#inLeaf(part, false, done.slice(index + 1), onUse));
      return parts.join(literal);
    }
    let whole: Json | undefined;
    const result = substituteText(text, this.variables, (name) => {
      this.used.variables.add(name);
      onUse?.(name);
      if (typed && text === referenceTo(name)) whole = this.variables.get(name)?.value;
    });
    return whole ?? result;
  }
}
