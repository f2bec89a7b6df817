import { emptyPlan, summarize } from "../../../src/core/plan/plan.js";

export const now = Date.parse("2030-01-10T12:00:00Z");
export const plain = { color: false, width: Number.POSITIVE_INFINITY, now };

export function change(action, kind, name, more = {}) {
  return { action, apiVersion: "v1", kind, namespace: "shop", name, fields: [], blockedBy: [], ...more };
}

export function field(path, more) {
  return { path, segments: [], ...more };
}

export function planOf(changes, more = {}) {
  const about = emptyPlan({ stack: "shop/web", mode: "set", context: "kind-dev" });
  return { ...about, changes, summary: summarize(changes, 14), ...more };
}

/** A plan with the same text wherever text from outside can be. */
export function planFullOf(text) {
  const who = { manager: text, time: text };
  const fields = [
    field(text, { before: text, after: `${text}!`, ...who }),
    field(text, { before: `a\n${text}\nb`, after: `a\nb\n${text}`, conflict: true, ...who }),
    field(text, { after: { [text]: [text.padEnd(100)] } }),
    field(text, { before: [text], after: [text], reordered: true }),
  ];
  const source = { file: text, line: 1 };
  const blockedBy = [{ guard: text, reason: text, allow: `--allow ${text}` }];
  const one = change("update", text, text, { fields, source, reason: text, unverified: text, blockedBy });
  const problems = [{ code: "input", message: text, source }];
  return planOf([one], { stack: text, context: text, kept: [one], errors: problems, warnings: problems });
}
