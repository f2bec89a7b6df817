import { unless } from "../cluster/api-error.js";
import type { Client } from "../cluster/client.js";
import type { Discovery } from "../cluster/discovery.js";
import { listAt, own, textAt } from "../core/objects/json.js";
import type { KubeObject } from "../core/objects/object.js";
import type { Pattern } from "../core/objects/pattern.js";
import { sensitiveFieldsOf } from "../core/objects/sensitive-fields.js";
import { inheritanceOf } from "../core/rules/templates.js";

/** From a Pod to its Job and that Job's CronJob. Owner references can form a cycle. */
const MAX_DEPTH = 2;

/** The sensitive fields that an object has from its controller's template, as far as the user may read that. */
export async function inheritedSensitiveFields(
  client: Client,
  discovery: Discovery,
  live: KubeObject,
  depth = 0,
): Promise<Pattern[]> {
  const inherit = inheritanceOf(live);
  const owner = listAt(live.metadata, "ownerReferences").find((each) => own(each, "controller") === true);
  const [apiVersion = "", kind = "", name = ""] = ["apiVersion", "kind", "name"].map((key) =>
    textAt(owner, key),
  );
  const resource = discovery.exact(apiVersion, kind);
  if (!inherit || !resource || depth >= MAX_DEPTH) return [];
  const namespace = resource.namespaced ? (live.metadata.namespace ?? "") : "";
  const controller = await unless([403], client.get({ resource, namespace, name }));
  if (!controller) return [];
  const further = await inheritedSensitiveFields(client, discovery, controller, depth + 1);
  return [...sensitiveFieldsOf([controller]), ...further].flatMap(inherit);
}
