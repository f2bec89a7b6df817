// Files that lie among manifests and are something else.
import { basename } from "node:path";
import { type Json, own, textAt } from "../core/objects/json.js";
import type { Piece } from "./yaml/split.js";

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

export const UNRENDERED =
  "this is an unrendered template; render it first, or quote a value that starts with {{";

const TEMPLATE_ACTION = /^[ \t-]*(?:[\w./-]+: +[^\s"'#{]*)?\{[{%]/;

/** The line of a template action that explains a syntax error. The parser may notice one a line late. */
export function templateLine(piece: Piece, errorLine: number): number | undefined {
  let start = 0;
  for (let line = piece.line; line <= errorLine; line++) {
    if (line >= errorLine - 1 && TEMPLATE_ACTION.test(piece.text.slice(start, start + 500))) return line;
    start = piece.text.indexOf("\n", start) + 1;
  }
  return undefined;
}
