// The `# Source:` comments by which Helm's output says which file of the chart a document came from.

import { isCrdsFile } from "../../../core/plan/chart-crds.js";
import { splitStream } from "../../yaml/split.js";

const SOURCE = /^# Source: (.+)$/gm;
const LEADING_SOURCE = /^# Source: (.+)\n/;
const KIND = /^kind: *["']?(\w+)/m;

/** Each document without its comment. One that has none is from the file before it, or else from `first`. */
export function* documentsOf(output: string, first = ""): Generator<{ file: string; text: string }> {
  let file = first;
  for (const { text } of splitStream(output)) {
    const [comment = "", named = file] = LEADING_SOURCE.exec(text) ?? [];
    file = named;
    yield { file, text: text.slice(comment.length) };
  }
}

// A file in `crds/` may itself be output of `helm template`. Helm prints such a bundle as it is, with comments that
// look like Helm's own and would make its CRDs pass for templates.

/** Helm prints `crds/` first. Whether what seems to be the first template could still be a part of those files. */
export function mayHoldBundle(output: string): boolean {
  let lastCrds: number | undefined;
  for (const { 1: file = "", index } of output.matchAll(SOURCE)) {
    if (!isCrdsFile(file)) {
      if (lastCrds === undefined) return false;
      const [before, after] = [output.slice(lastCrds, index), output.slice(index)];
      return !KIND.test(before) || KIND.exec(after)?.[1] === "CustomResourceDefinition";
    }
    lastCrds = index;
  }
  return false;
}

/** The output with plain comments in place of the `# Source:` comments that `crds`, the text of those files, has. */
export function withoutBundleSources(output: string, crds: string): string {
  const left = new Map<string, number>();
  for (const [, file = ""] of crds.matchAll(SOURCE)) left.set(file, (left.get(file) ?? 0) + 1);
  return output.replace(SOURCE, (comment, file: string) => {
    const count = left.get(file) ?? 0;
    left.set(file, count - 1);
    return count > 0 && !isCrdsFile(file) ? `# ${file}` : comment;
  });
}
