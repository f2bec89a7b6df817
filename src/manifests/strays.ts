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

/** What a line that does not parse may be instead of YAML. */
const NOT_YAML: readonly (readonly [RegExp, string])[] = [
  [
    /^[ \t-]*(?:[\w./-]+: +[^\s"'#{]*)?\{[{%]/,
    "this is an unrendered template; render it first, or quote a value that starts with {{",
  ],
  [/^```/, "this is a Markdown code fence; remove it"],
  [/^ *\/[/*]/, "neither JSON nor YAML has // or /* comments; remove it"],
  [/^(?:<{7}|={7}|>{7})/, "this is a marker of an unresolved merge conflict"],
  [
    /^[ -]*(?:[\w./-]+:)?\u00a0/,
    "a no-break space stands where a space belongs, as after copying from a web page",
  ],
];

/** A better explanation of a syntax error, if its line has one. The parser may notice two lines late. */
export function explainSyntax(
  piece: Piece,
  errorLine: number,
): { message: string; line: number } | undefined {
  let start = 0;
  for (let line = piece.line; line <= errorLine; line++) {
    const near = line >= errorLine - 2 ? piece.text.slice(start, start + 500) : "";
    const message = near && NOT_YAML.find(([pattern]) => pattern.test(near))?.[1];
    if (message) return { message, line };
    start = piece.text.indexOf("\n", start) + 1;
  }
  return undefined;
}
