import type { ConfigTarget } from "./target.js";

/** A side that states no namespace matches any. */
export function hasStack(target: ConfigTarget, stack: string, namespace?: string): boolean {
  const [ownName, ownNamespace = target.namespace] = target.stack.split("/").reverse();
  const [name, namedNamespace = namespace] = stack.split("/").reverse();
  return ownName === name && (!ownNamespace || !namedNamespace || ownNamespace === namedNamespace);
}

/** Whether some values of its variables would give the target this stack. */
export function mayHaveStack(target: ConfigTarget, stack: string, namespace?: string): boolean {
  const fits = (template: string, text: string): boolean => {
    const parts = template.split(/\$\{\w+\}/).map((part) => part.replace(/\W/g, "\\$&"));
    return new RegExp(`^${parts.join(".*")}$`).test(text);
  };
  const [ownName = "", ownNamespace = target.namespace] = target.stack.split("/").reverse();
  const [name = "", namedNamespace = namespace] = stack.split("/").reverse();
  return fits(ownName, name) && (!ownNamespace || !namedNamespace || fits(ownNamespace, namedNamespace));
}
