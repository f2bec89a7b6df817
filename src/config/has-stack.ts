import type { Target } from "./target.js";

/** A side that states no namespace matches any. */
export function hasStack(target: Target, stack: string, namespace?: string): boolean {
  const [ownName, ownNamespace = target.namespace] = target.stack.split("/").reverse();
  const [name, wanted = namespace] = stack.split("/").reverse();
  return ownName === name && (!ownNamespace || !wanted || ownNamespace === wanted);
}
