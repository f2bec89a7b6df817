import { parseSource } from "../../manifests/source.js";
import type { Target } from "./target.js";

/** The files, folders, kustomizations and charts of a job that may be on this machine, from its folder. */
export function localPaths({ sources }: Target): string[] {
  return sources.flatMap((given) => {
    const source = typeof given === "string" ? parseSource(given) : given;
    if (given === "-" || "git" in source || "url" in source || "exec" in source) return [];
    return "path" in source ? source.path : "helm" in source ? source.helm : source.kustomize;
  });
}
