import type { Target } from "./target.js";

/** A side that states no namespace matches any. */
export function hasStack(target: Target, stack: string, namespace?: string): boolean {
  const [ownName, ownNamespace = target.namespace] = target.stack.split("/").reverse();
  const [name, wanted = namespace] = stack.split("/").reverse();
  return ownName === name && (!ownNamespace || !wanted || ownNamespace === wanted);
}

/** Whether some values of its variables would give the target this stack. */
export function mayHaveStack(target: Target, stack: string, namespace?: string): boolean {
  const fits = (template: string, text: string): boolean => {
    const parts = template.split(/\$\{\w+\}/).map((part) => part.replace(/\W/g, "\\$&"));
    return new RegExp(`^${parts.join(".*")}$`).test(text);
  };
  const [ownName = "", ownNamespace = target.namespace] = target.stack.split("/").reverse();
  const [name = "", wanted = namespace] = stack.split("/").reverse();
  return fits(ownName, name) && (!ownNamespace || !wanted || fits(ownNamespace, wanted));
}
