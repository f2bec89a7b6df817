import { inputError, type TrueupError } from "../errors.js";
import { namesOfKind } from "../fields/field-rules.js";
import type { Ref, Resource } from "../objects/object.js";

export interface Candidate {
  readonly ref: Ref;
  readonly resource: Resource | undefined;
}

/** The one object that `KIND[.GROUP]/[NAMESPACE/]NAME` names. */
export function toRegenerate<T extends Candidate>(text: string, candidates: readonly T[]): T {
  const [, kind, namespace, name] = /^([^/]+)\/(?:([^/]+)\/)?([^/]+)$/.exec(text.trim()) ?? [];
  if (!kind) throw regenerateError(text, "names no object. Write KIND[.GROUP]/[NAMESPACE/]NAME.");
  const [found, ...others] = candidates.filter(
    ({ ref, resource }) =>
      ref.name === name &&
      (namespace ?? ref.namespace) === ref.namespace &&
      namesOfKind(ref, resource).includes(kind.toLowerCase()),
  );
  if (!found) throw regenerateError(text, "matches no object that a chart of this run renders");
  if (others.length === 0) return found;
  const choices = [found, ...others].map(({ ref }) =>
    [`${ref.kind}.${ref.group || "core"}`, ref.namespace, ref.name].filter(Boolean).join("/"),
  );
  throw regenerateError(text, `fits more than one object. Write ${choices.join(" or ")}.`);
}

export function regenerateError(text: string, why: string): TrueupError {
  return inputError(`--regenerate ${text} ${why}`);
}
