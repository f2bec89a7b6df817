import { mapValues, stringifyJson } from "../core/objects/json.js";
import { HIDDEN, hide } from "../core/objects/redact.js";
import type { ManifestSource } from "./source.js";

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

/** A source that is safe to store and print. Inline values and a program's arguments may be passwords, so they go too. */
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
