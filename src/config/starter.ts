import { existsSync } from "node:fs";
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

/** A folder that is a chart becomes a Helm source, released under this name. */
export function portableSource(source: ManifestSource, folder: string, release: string): ManifestSource {
  if (typeof source !== "string")
    return "kustomize" in source ? { kustomize: portable(source.kustomize, folder) } : source;
  const parsed = parseSource(source);
  if ("git" in parsed || "url" in parsed) return source;
  const path = portable(source, folder);
  return existsSync(resolve(folder, source, "Chart.yaml")) ? { helm: path, release } : path;
}

/** A first config. Settings that are undefined are left out. */
export function starterText(name: string, settings: object, withSchema: boolean): string {
  const config = JSON.parse(JSON.stringify({ version: CONFIG_VERSION, targets: { [name]: settings } }));
  return `${withSchema ? `# yaml-language-server: $schema=${SCHEMA_NAME}\n` : ""}${dump(config, { lineWidth: -1 })}`;
}
