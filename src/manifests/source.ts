import type { Agent } from "node:http";
import { type JsonObject, mapValues, stringifyJson } from "../core/objects/json.js";
import { HIDDEN, hide } from "../core/objects/redact.js";
import type { ChartCluster } from "./sources/helm/cluster.js";
import type { Variables } from "./substitute/references.js";

export type Env = Readonly<Record<string, string | undefined>>;

export interface PathSource {
  readonly path: string;
  readonly recursive?: boolean;
}

export interface GitSource {
  readonly git: string;
  readonly ref?: string;
  readonly path?: string;
  readonly recursive?: boolean;
}

export interface HelmSource {
  readonly helm: string;
  readonly release: string;
  readonly namespace?: string;
  readonly version?: string;
  readonly repo?: string;
  readonly values?: readonly string[];
  readonly set?: JsonObject;
  readonly hooks?: "run" | "refuse" | "skip" | "include";
}

export interface ExecSource {
  /** A program and its arguments. It runs without a shell, and prints manifests. */
  readonly exec: readonly string[];
}

/** Where manifests come from. A string is what `-f` takes: a file, a folder, `-`, a URL or a git source. */
export type ManifestSource =
  | string
  | PathSource
  | { readonly url: string }
  | GitSource
  | { readonly kustomize: string }
  | HelmSource
  | ExecSource;

export interface ReadOptions {
  readonly cwd: string;
  readonly env: Env;
  readonly stdin?: AsyncIterable<Uint8Array>;
  /** Undefined when the user has not said. */
  readonly recursive?: boolean;
  /** When true, a folder whose subfolders hold manifests needs `recursive` to be stated. */
  readonly pruning?: boolean;
  /** Leaves out links to folders, as kubectl does. */
  readonly skipLinkedFolders?: boolean;
  /** The release namespace of charts that name none. */
  readonly namespace?: string;
  /** What charts are rendered for. Without it, they see Helm's defaults and `lookup` finds nothing. */
  readonly cluster?: ChartCluster;
  /** The agent through which a URL is fetched, where a proxy is in the way. The signal closes its sockets. */
  readonly agentFor?: (url: URL, signal: AbortSignal) => Promise<Agent | undefined>;
  readonly variables?: Variables;
  /** Each is `REPO:TAG`, `REPO@DIGEST` or `OLD=NEW:TAG`. */
  readonly images?: readonly string[];
  /** Whether `exec` sources may run. */
  readonly enableExec?: boolean;
  readonly signal?: AbortSignal;
}

/** What a program is run with. */
export type Host = Pick<ReadOptions, "cwd" | "env" | "signal">;

/** What a reading had a use for. */
export interface Used {
  readonly variables: ReadonlySet<string>;
  /** The variables that stand in a source's own settings, such as `ref`. */
  readonly inSources: ReadonlySet<string>;
  /** The variables that stand in an object's name, or in an object that is no Secret. */
  readonly outsideSecrets: ReadonlySet<string>;
  /** The images that were set, as the containers now name them. */
  readonly images: ReadonlySet<string>;
}

const GIT_PREFIX = /^git(?:::|\+(?=\w+:\/\/))/;
const GIT_ADDRESS =
  /^(?:git@[^/:]+:|(?:ssh|git):\/\/|(?:https?|file):\/\/[^/]*\/[^?]*\.git(?:\/\/|\/?\?|\/?$))/i;

/** What a string source means. A git source is `[git::]REPOSITORY[//PATH][?ref=REF]`. */
export function parseSource(text: string): Exclude<ManifestSource, string> {
  if (!GIT_PREFIX.test(text) && !GIT_ADDRESS.test(text)) {
    return /^[a-z][a-z\d+.-]+:\/\//i.test(text) ? { url: text } : { path: text };
  }
  const [, address = "", ref] = /^(.*?)(?:\?ref=(.*))?$/s.exec(text.replace(GIT_PREFIX, "")) ?? [];
  const cut = address.indexOf("//", /^\w+:\/\//.exec(address)?.[0].length);
  return cut < 0 ? { git: address, ref } : { git: address.slice(0, cut), path: address.slice(cut + 2), ref };
}

export function hasSourceOf(sources: readonly ManifestSource[], ...kinds: readonly string[]): boolean {
  return sources.some((source) => typeof source !== "string" && kinds.some((kind) => kind in source));
}

/** Query parameters that choose content. Any other may be a token or a signature. */
const PLAIN_PARAMETERS = /^(?:ref|at|version|path|raw|timeout|submodules)$/;

// Up to the last @, since passwords with an unescaped / ? or # are typed too. A path may hold an @
// as well, so past the host it counts only if a colon that starts no port came first.
const USER_INFO = /(:\/\/)([^/]*|[^/:[]*:(?!\d+\/)[^@]*)@/;

/** An address without its user, password and query values. An ssh user name is no secret, and is needed. */
export function redactUrl(address: string): string {
  if (!/:\/\/|^(?:git::)?git@/.test(address)) return address;
  return address
    .replace(USER_INFO, (_all, slashes: string, user: string) =>
      address.includes("ssh://") ? `${slashes}${user.split(":")[0]}@` : slashes,
    )
    .replace(/\?.*/s, (query) =>
      query.replace(/([?&])(?:([^=&]*)=)?[^&]*/g, (all, mark: string, name?: string) =>
        PLAIN_PARAMETERS.test(name ?? "") ? all : `${mark}${name === undefined ? "" : `${name}=`}${HIDDEN}`,
      ),
    );
}

/**
 * A source that is safe to store and print. Inline values and a program's arguments may be passwords, so they go too.
 */
export function redactSource(source: ManifestSource): ManifestSource {
  if (typeof source === "string") return redactUrl(source);
  if ("url" in source) return { url: redactUrl(source.url) };
  if ("git" in source) return { ...source, git: redactUrl(source.git) };
  if ("kustomize" in source) return { kustomize: redactUrl(source.kustomize) };
  if ("exec" in source) return { exec: source.exec.map((word, index) => (index > 0 ? HIDDEN : word)) };
  if (!("helm" in source)) return source;
  return {
    ...source,
    helm: redactUrl(source.helm),
    ...(source.repo && { repo: redactUrl(source.repo) }),
    ...(source.set && { set: mapValues(source.set, () => HIDDEN) }),
  };
}

/** True for a stored source that lost a value which may choose its content. */
export function isIncomplete(source: ManifestSource): boolean {
  return /[=?&"]\(hidden\)["&]/.test(stringifyJson(source));
}

/** A program's message without the credentials of `address`, or of any URL in it. */
export function redactMessage(message: string, address: string): string {
  const userInfo = address.includes("ssh://") ? "" : (USER_INFO.exec(address)?.[2] ?? "");
  const withoutUrls = message.replace(/\w+:\/\/[^\s'"]+/g, redactUrl);
  return hide(
    withoutUrls,
    userInfo.split(/[:/?#@]/).filter((part) => part.length > 3),
  );
}
