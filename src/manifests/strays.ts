// Files that lie among manifests and are something else.
import { basename } from "node:path";
import { type Json, own, textAt } from "../core/objects/json.js";

export function isConfigFile(file: string): boolean {
  return /^trueup\.ya?ml$/i.test(basename(file));
}

/** What a document is, if it is known to be no manifest. */
export function strayDocument(value: Json, file: string): string | undefined {
  const name = basename(file).toLowerCase();
  const apiVersion = textAt(value, "apiVersion");
  const untyped = apiVersion === undefined && own(value, "metadata") === undefined;
  if (
    apiVersion?.startsWith("kustomize.config.k8s.io/") ||
    (untyped && /^kustomization(\.ya?ml)?$/.test(name))
  ) {
    return "this is a kustomization, not a manifest; render its folder with -k";
  }
  if (own(value, "kind") !== undefined) return undefined;
  const useHelm = "give the chart as a helm source in trueup.yaml, or pipe in `helm template`";
  if (name === "chart.yaml") return `this describes a Helm chart and is not a manifest; ${useHelm}`;
  if (!untyped) return undefined;
  if (isConfigFile(file)) return "this is trueup's config, not a manifest; run it with `trueup sync`";
  if (/(^|[-_.])values[-_.]/.test(name))
    return `this looks like a Helm values file, not a manifest; move it, or ${useHelm}`;
  return undefined;
}

const TEMPLATE_ACTION = /^[ \t]*(?:- +)*(?:[\w./-]+: +[^\s"'#{]*)?\{[{%]/m;

/** Where text that does not parse has a template action outside quotes; -1 if it has none. */
export function templateOffset(text: string): number {
  return text.search(TEMPLATE_ACTION);
}
