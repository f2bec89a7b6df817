// What the schema cannot see of a target's variables.
import { namesIn } from "../manifests/substitute/references.js";
import type { Fault } from "./issues.js";
import type { ConfigTarget } from "./target.js";

/** `where` gives the path of a setting in the file, and `lineAt` the text of the line that a path is on. */
export function variableFaults(
  { stack, namespace = "", images = [], variables = {} }: ConfigTarget,
  where: (setting: string) => Fault["path"],
  lineAt: (path: Fault["path"]) => string,
): Fault[] {
  const settings = Object.entries({ stack: [stack], namespace: [namespace], images });
  const inSettings = settings.flatMap(([setting, texts]) =>
    texts.flatMap(namesIn).flatMap((name) => {
      const path = where(setting);
      if (!Object.hasOwn(variables, name))
        return { path, message: `uses ${name}, which is not among the target's variables` };
      return variables[name]?.sensitive
        ? { path, message: `is shown, so it cannot use the sensitive ${name}` }
        : [];
    }),
  );
  const inDefaults = Object.entries(variables).flatMap(([name, { default: fallback, sensitive }]) => {
    const path = [...where("variables"), name, "default"];
    // A chart gets whole numbers on its command line.
    if (sensitive && fallback !== undefined && typeof fallback !== "string")
      return { path, message: "must be text, as the variable is sensitive; put it in quotes" };
    const isRespelt =
      typeof fallback === "number" &&
      !lineAt(path)
        .split(/[\s:,{}]+/)
        .includes(String(fallback));
    return isRespelt
      ? { path, message: `would be the number ${fallback}; write that, or put it in quotes` }
      : [];
  });
  return [...inSettings, ...inDefaults];
}
