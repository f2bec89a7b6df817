import { dirname, resolve, sep } from "node:path";
import {
  CORE_SCHEMA,
  FAILSAFE_SCHEMA,
  loadAll,
  mergeTag,
  nullCoreTag,
  type Schema,
  YAMLException,
} from "js-yaml";
import { TrueupError } from "../../core/errors.js";
import { dig, entries, isList, isObject, type Json, listAt, own } from "../../core/objects/json.js";

/** A certificate or key, as a path or as base64. A usable entry has at most one of the two. */
export interface PemSource {
  readonly file?: string;
  readonly data?: string;
}

export interface ClusterEntry {
  readonly server?: string;
  readonly authority?: PemSource;
  readonly insecure?: boolean;
  readonly tlsServerName?: string;
  readonly proxyUrl?: string;
  readonly disableCompression?: boolean;
  /** Settings that the cluster holds for exec plugins. */
  readonly pluginConfig?: Json;
}

export interface ExecEntry {
  readonly apiVersion?: string;
  readonly command?: string;
  readonly args: readonly string[];
  readonly env: readonly (readonly [name: string, value: string])[];
  readonly installHint?: string;
  readonly provideClusterInfo: boolean;
  readonly interactiveMode?: string;
}

export interface UserEntry {
  readonly certificate?: PemSource;
  readonly key?: PemSource;
  readonly token?: string;
  readonly tokenFile?: string;
  readonly username?: string;
  readonly password?: string;
  readonly provider?: { readonly name?: string; readonly idToken?: string };
  readonly exec?: ExecEntry;
  readonly as?: string;
  readonly asUid?: string;
  readonly asGroups?: readonly string[];
  readonly asExtra?: readonly (readonly [key: string, values: readonly string[]])[];
}

interface ContextEntry {
  readonly cluster?: string;
  readonly user?: string;
  readonly namespace?: string;
}

export interface Kubeconfig {
  readonly currentContext: string | undefined;
  readonly clusters: ReadonlyMap<string, ClusterEntry>;
  readonly users: ReadonlyMap<string, UserEntry>;
  readonly contexts: ReadonlyMap<string, ContextEntry>;
}

const PLUGIN_EXTENSION = "client.authentication.k8s.io/exec";
// Scalars stay as they were typed, so that a context called `no` or `007` keeps its name.
const AS_TYPED = FAILSAFE_SCHEMA.withTags(nullCoreTag, mergeTag);

/** Damage from saving or pasting. Some of it is valid YAML, in which a key such as `namespace` is lost. */
const DAMAGE: readonly (readonly [line: RegExp, problem: string])[] = [
  [/\0/, "is not valid text: save it as UTF-8"],
  [/^[ -]*(?:\w[\w-]*:)?\u00a0/, "has a no-break space, as web pages use: type a plain one"],
  [/^```/, "has a Markdown fence: remove it"],
];

/** A place in a kubeconfig. Its errors name the field and never quote a value, which may be a credential. */
interface Field {
  readonly file: string;
  readonly path: string;
  readonly value: Json | undefined;
}

function refuse({ file, path }: Field, problem: string): never {
  throw new TrueupError("connection", `kubeconfig ${file}: ${path || "its content"} ${problem}`);
}

function child(parent: Field, key: string): Field {
  if (parent.value != null && !isObject(parent.value)) refuse(parent, "must be a map");
  return {
    file: parent.file,
    path: parent.path ? `${parent.path}.${key}` : key,
    value: own(parent.value, key),
  };
}

function items(list: Field): Field[] {
  if (list.value == null) return [];
  if (!isList(list.value)) refuse(list, "must be a list");
  return list.value.map((value, index) => ({ file: list.file, path: `${list.path}[${index}]`, value }));
}

function textOf(field: Field): string {
  const value = field.value ?? "";
  return typeof value === "string" ? value : refuse(field, "must be text");
}

function text(parent: Field, key: string): string | undefined {
  return textOf(child(parent, key)) || undefined;
}

function flag(parent: Field, key: string): boolean {
  const value = text(parent, key) ?? "false";
  if (/^(true|yes|y|on)$/i.test(value)) return true;
  return /^(false|no|n|off)$/i.test(value) ? false : refuse(child(parent, key), "must be true or false");
}

function path(parent: Field, key: string): string | undefined {
  const value = text(parent, key);
  return value && resolve(dirname(parent.file), value);
}

function pem(parent: Field, key: string): PemSource | undefined {
  const source = { file: path(parent, key), data: text(parent, `${key}-data`) };
  return source.file || source.data ? source : undefined;
}

function clusterOf(cluster: Field, pluginConfig: Json | undefined): ClusterEntry {
  return {
    server: text(cluster, "server"),
    authority: pem(cluster, "certificate-authority"),
    insecure: flag(cluster, "insecure-skip-tls-verify"),
    tlsServerName: text(cluster, "tls-server-name"),
    proxyUrl: text(cluster, "proxy-url"),
    disableCompression: flag(cluster, "disable-compression"),
    pluginConfig,
  };
}

function execOf(exec: Field): ExecEntry {
  const command = text(exec, "command");
  return {
    apiVersion: text(exec, "apiVersion"),
    // A bare name is looked up in PATH.
    command: command?.includes("/") || command?.includes(sep) ? path(exec, "command") : command,
    args: items(child(exec, "args")).map(textOf),
    env: items(child(exec, "env")).map((item) => [text(item, "name") ?? "", text(item, "value") ?? ""]),
    installHint: text(exec, "installHint"),
    provideClusterInfo: flag(exec, "provideClusterInfo"),
    interactiveMode: text(exec, "interactiveMode"),
  };
}

function userOf(user: Field): UserEntry {
  const provider = child(user, "auth-provider");
  const exec = child(user, "exec");
  const extra = child(user, "as-user-extra");
  return {
    certificate: pem(user, "client-certificate"),
    key: pem(user, "client-key"),
    token: text(user, "token"),
    tokenFile: path(user, "tokenFile"),
    username: text(user, "username"),
    password: text(user, "password"),
    provider: provider.value
      ? { name: text(provider, "name"), idToken: text(child(provider, "config"), "id-token") }
      : undefined,
    exec: exec.value ? execOf(exec) : undefined,
    as: text(user, "as"),
    asUid: text(user, "as-uid"),
    asGroups: items(child(user, "as-groups")).map(textOf),
    asExtra: entries(extra.value).map(([key]) => [key, items(child(extra, key)).map(textOf)]),
  };
}

function contextOf(context: Field): ContextEntry {
  return {
    cluster: text(context, "cluster"),
    user: text(context, "user"),
    namespace: text(context, "namespace"),
  };
}

function named<T>(root: Field, noun: string, read: (entry: Field, index: number) => T): Map<string, T> {
  const found = new Map<string, T>();
  for (const [index, item] of items(child(root, `${noun}s`)).entries()) {
    const name = text(item, "name") ?? "";
    if (found.has(name)) refuse(item, `repeats the name "${name}"`);
    found.set(name, read(child(item, noun), index));
  }
  return found;
}

function firstDocument(source: string, file: string, schema: Schema): Json | undefined {
  try {
    return loadAll(source, { schema, json: true }).find((document) => document != null) as Json | undefined;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The parser's own words quote the text, so only the position is passed on.
    const line = error.mark?.line ?? 0;
    const hint = /^ *\t/.test(source.split("\n")[line] ?? "") ? ": indent with spaces, not tabs" : "";
    throw new TrueupError("connection", `kubeconfig ${file}:${line + 1} is not valid YAML${hint}`);
  }
}

/** Reads one kubeconfig. `file` is absolute, and the paths in the result are resolved against it. */
export function parseKubeconfig(source: string, file: string): Kubeconfig {
  for (const [index, line] of source.split("\n").entries()) {
    const [, problem] = DAMAGE.find(([pattern]) => pattern.test(line)) ?? [];
    if (problem) throw new TrueupError("connection", `kubeconfig ${file}:${index + 1} ${problem}`);
  }
  const root: Field = { file, path: "", value: firstDocument(source, file, AS_TYPED) };
  if ((text(root, "kind") ?? "Config") !== "Config") refuse(child(root, "kind"), "must be Config");
  // A plugin's settings are free-form, so there numbers and booleans must keep their types.
  const typed = source.includes(PLUGIN_EXTENSION)
    ? firstDocument(source, file, CORE_SCHEMA.withTags(mergeTag))
    : undefined;
  const pluginConfig = (index: number): Json | undefined => {
    const extensions = listAt(listAt(typed, "clusters")[index], "cluster", "extensions");
    return dig(
      extensions.find((extension) => own(extension, "name") === PLUGIN_EXTENSION),
      "extension",
    );
  };
  return {
    currentContext: text(root, "current-context"),
    clusters: named(root, "cluster", (cluster, index) => clusterOf(cluster, pluginConfig(index))),
    users: named(root, "user", userOf),
    contexts: named(root, "context", contextOf),
  };
}
