import type { Discovery } from "../../cluster/discovery.js";
import { unique } from "../../core/collections.js";
import type { Autoscalers } from "../../core/graph/autoscalers.js";
import { AUTOSCALERS } from "../../core/rules/autoscalers.js";
import type { ObjectReader } from "./reader.js";

export async function listAutoscalers(
  reader: ObjectReader,
  discovery: Discovery,
  namespaces: readonly string[],
): Promise<Autoscalers> {
  const served = AUTOSCALERS.flatMap((kind) => discovery.preferred(kind) ?? []);
  const lists = await Promise.all(
    served.map((resource) => reader.all(resource, unique(namespaces).filter(Boolean))),
  );
  const unknown = unique(lists.flatMap((list) => list.unknown));
  const dark = unknown.filter((namespace) => lists.every((list) => list.unknown.includes(namespace)));
  return { items: lists.flatMap(({ items }) => items), unknown, dark };
}
