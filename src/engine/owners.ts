import { discover } from "../cluster/discovery.js";
import type { Connection } from "../cluster/transport.js";
import { TrueupError } from "../core/errors.js";
import { nearest } from "../core/nearest.js";
import { compact } from "../core/objects/json.js";
import { describe, refOf } from "../core/objects/object.js";
import { ruleMatcher } from "../core/planning/input.js";
import type { PlanOptions } from "../core/planning/options.js";
import { ownedFields } from "../core/planning/owned-fields.js";
import type { Owners } from "../core/planning/views.js";
import type { Hooks } from "./events.js";
import { interruptible, Session } from "./session.js";

/** Who set each field of the object `KIND/NAME`. */
export async function owners(
  connection: Connection,
  target: string,
  options: Pick<PlanOptions, "namespace" | "mask">,
  hooks?: Hooks,
): Promise<Owners> {
  const [, typed, name] = /^([^/]+)\/([^/]+)$/.exec(target) ?? [];
  if (!typed || !name)
    throw new TrueupError("input", `"${target}" names no object. Write KIND/NAME, such as deploy/web.`);
  const { client } = new Session(connection, hooks);
  const catalog = await interruptible(hooks, discover(client));
  const resource = catalog.named(typed);
  if (!resource) {
    const similar = nearest(
      typed,
      catalog.all().flatMap(({ plural, aliases }) => [...aliases, plural]),
    );
    throw new TrueupError(
      "input",
      `the cluster has no kind "${typed}".${similar ? ` Did you mean ${similar}?` : ""}`,
    );
  }
  const { apiVersion, kind } = resource;
  const namespace = resource.namespaced ? (options.namespace ?? connection.namespace) : "";
  const live = await interruptible(hooks, client.get({ resource, namespace, name }));
  if (!live) throw new TrueupError("input", `there is no ${describe({ kind, namespace, name })}`);
  const fields = ownedFields(live, ruleMatcher(options.mask)(refOf(live)));
  return compact({ formatVersion: 1, apiVersion, kind, namespace: namespace || undefined, name, fields });
}
