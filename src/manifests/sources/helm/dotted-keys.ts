// `helm --set image.tag=x` takes a path. In `set`, as in a values file, the same text is one key that no template reads.
import { load } from "js-yaml";
import { orNothing } from "../../../core/errors.js";
import { entries, type Json, own } from "../../../core/objects/json.js";
import { Reading } from "../../reading.js";
import { type HelmSource, type ReadOptions, redactUrl } from "../../source.js";
import { showValues } from "./template.js";

interface DottedKey {
  readonly parents: readonly string[];
  readonly key: string;
}

function dottedKeys(values: Json | undefined, parents: readonly string[] = []): DottedKey[] {
  return entries(values).flatMap(([key, child]) => [
    ...(key.includes(".") ? [{ parents, key }] : []),
    ...dottedKeys(child, [...parents, key]),
  ]);
}

/** Below the top, dots are usual, as in annotations. There a key is a path only if the chart's values have that path. */
function isMeantAsPath({ parents, key }: DottedKey, defaults: Json | undefined): boolean {
  const siblings = parents.reduce(own, defaults);
  if (own(siblings, key) !== undefined) return false;
  return parents.length === 0 || key.split(".").reduce(own, siblings) !== undefined;
}

/** Reports each key of `set` that stands for a path, and is true if there is none. Only a dotted key costs a run of helm. */
export async function checkDottedKeys(
  source: HelmSource,
  options: ReadOptions,
  reading: Reading,
): Promise<boolean> {
  const keys = dottedKeys(source.set);
  if (keys.length === 0) return true;
  const { output } = await showValues(source, options, new Reading(options.signal));
  // The render says why Helm cannot load the chart.
  if (output === undefined) return true;
  const defaults = orNothing(() => load(output, { json: true }) as Json);
  const paths = keys.filter((each) => isMeantAsPath(each, defaults));
  for (const { parents, key } of paths) {
    const nested = [...parents, ...key.split(".")].reduceRight((inner, part) => `{${part}: ${inner}}`, "…");
    reading.problem({
      message: `the values of chart ${redactUrl(source.helm)} have no key "${key}", and \`set\` takes no paths; write set: ${nested}`,
    });
  }
  return paths.length === 0;
}
