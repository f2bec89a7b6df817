import { TrueupError } from "../core/errors.js";
import { keyOf, type Manifest, RENDERED, refOf } from "../core/objects/object.js";
import type { SavedPlan } from "./plan-file.js";

/**
 * A saved plan does not say which of its values a chart generated. After an undo that has to be known, or the same
 * chart would pass for a new input. So each manifest is linked to its object in a new render, where one can be had.
 */
export async function withRenders(
  manifests: readonly Manifest[],
  { options, origin, binding }: SavedPlan,
  sources: readonly Manifest[] | (() => Promise<readonly Manifest[]>),
): Promise<readonly Manifest[]> {
  const hasChart = origin.sources.some((source) => typeof source !== "string" && "helm" in source);
  if (!options.rollbackOnFailure || !hasChart) return manifests;
  const unreadable = (error: unknown): Manifest[] => {
    if (error instanceof TrueupError && error.code === "input") return [];
    throw error;
  };
  const rendered = typeof sources === "function" ? await sources().catch(unreadable) : sources;
  const idOf = ({ object }: Manifest): string =>
    keyOf({ ...refOf(object), namespace: object.metadata.namespace || binding.namespace });
  const items = new Map(rendered.map((each) => [idOf(each), each[RENDERED]]));
  return manifests.map((each) => ({ ...each, [RENDERED]: items.get(idOf(each)) }));
}
