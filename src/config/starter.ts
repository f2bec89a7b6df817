import { isAbsolute, posix, relative, resolve, sep } from "node:path";
import { dump } from "js-yaml";
import { type ManifestSource, parseSource } from "../manifests/source.js";
import { CONFIG_VERSION } from "./schema.js";

export const SCHEMA_NAME = "trueup.schema.json";

/** A path that means the same in every checkout, on every system. */
function portable(path: string, folder: string): string {
  const way = isAbsolute(path) ? relative(folder, resolve(folder, path)) : path;
  return way.split(sep).join(posix.sep) || ".";
}

export function portableSource(source: ManifestSource, folder: string): ManifestSource {
  if (typeof source !== "string")
    return "kustomize" in source ? { kustomize: portable(source.kustomize, folder) } : source;
  const parsed = parseSource(source);
  return "git" in parsed || "url" in parsed ? source : portable(source, folder);
}

/** A first config. Settings that are undefined are left out. */
export function starterText(name: string, settings: object, withSchema: boolean): string {
  const config = JSON.parse(JSON.stringify({ version: CONFIG_VERSION, targets: { [name]: settings } }));
  return `${withSchema ? `# yaml-language-server: $schema=${SCHEMA_NAME}\n` : ""}${dump(config, { lineWidth: -1 })}`;
}
