import { unless } from "../cluster/api-error.js";
import type { Client } from "../cluster/client.js";
import { type Discovery, discover } from "../cluster/discovery.js";
import type { Connection } from "../cluster/transport.js";
import { inputError, orNothing } from "../core/errors.js";
import { ruleMatcher } from "../core/fields/field-rules.js";
import { nearMisses } from "../core/fields/near-misses.js";
import { ownedFields } from "../core/fields/owned-fields.js";
import { nearest } from "../core/nearest.js";
import { compact, listAt, own, textAt } from "../core/objects/json.js";
import { markedStack, parseStack } from "../core/objects/marks.js";
import { describe, type KubeObject, kindOf, refOf } from "../core/objects/object.js";
import type { Pattern } from "../core/objects/pattern.js";
import { sensitiveFieldsOf } from "../core/objects/secrecy.js";
import type { SensitiveValues } from "../core/objects/sensitive-values.js";
import { hideInOwnedField } from "../core/plan/hide-in-plan.js";
import { allRules, type PlanOptions } from "../core/plan/options.js";
import type { Owners } from "../core/plan/views.js";
import { inheritanceOf } from "../core/rules/templates.js";
import type { Hooks } from "../engine/events.js";
import { ObjectReader } from "../engine/observe/reader.js";
import { runValues } from "../engine/observe/sensitive-values.js";
import { interruptible, Session } from "../engine/session.js";
import { withRules } from "../inventory/history.js";
import { readRecord } from "../inventory/stack-record.js";

/** The masks and sensitive values of the object's stack, as far as the user may read them. */
async function secrecyOfStack(
  client: Client,
  discovery: Discovery,
  live: KubeObject,
): Promise<Pick<PlanOptions, "mask"> & { values: SensitiveValues }> {
  const text = markedStack(live);
  const stack = text === undefined ? undefined : orNothing(() => parseStack(text, ""));
  const found = stack && (await unless([403], readRecord(client, stack)));
  const record = found && (await withRules(client, found));
  const stackState = { discovery, record, reader: new ObjectReader(client, stack?.id) };
  const values = await runValues(client, stackState, { manifests: [], stated: [], lives: [live] });
  // A Secret's own values are hidden by their place, and do not hide its keys.
  return {
    mask: record?.index.rules?.mask,
    values: kindOf(live) === "Secret" ? values.inSecretKeys() : values,
  };
}

/** Who set each field of the object `KIND/NAME`. */
export async function owners(
  connection: Connection,
  object: string,
  options: Pick<PlanOptions, "namespace" | "mask">,
  hooks?: Hooks,
): Promise<Owners> {
  const [, typed, name] = /^([^/]+)\/([^/]+)$/.exec(object) ?? [];
  if (!typed || !name) throw inputError(`"${object}" names no object. Write KIND/NAME, such as deploy/web.`);
  const { client } = new Session(connection, hooks);
  const discovery = await interruptible(hooks, discover(client));
  const resource = discovery.named(typed);
  if (!resource) {
    const similar = nearest(
      typed,
      discovery.all().flatMap(({ plural, aliases }) => [...aliases, plural]),
    );
    throw inputError(`the cluster has no kind "${typed}".${similar ? ` Did you mean ${similar}?` : ""}`);
  }
  const { apiVersion, kind } = resource;
  const namespace = resource.namespaced ? (options.namespace ?? connection.namespace) : "";
  const live = await interruptible(hooks, client.get({ resource, namespace, name }));
  if (!live) throw inputError(`there is no ${describe({ kind, namespace, name })}`);
  const { mask, values } = await interruptible(hooks, secrecyOfStack(client, discovery, live));
  const rules = allRules(mask, options.mask) ?? [];
  // One object cannot show that a rule matches nothing, so a field that a rule narrowly misses is hidden.
  const missed = [
    ...nearMisses(rules, rules, [{ object: live, resource }], (kind) => Boolean(discovery.named(kind))),
  ];
  const masked = [...ruleMatcher(rules)(refOf(live), resource), ...missed.map(({ pattern }) => pattern)];
  const inherited = await interruptible(hooks, inheritedSensitiveFields(client, discovery, live));
  const fields = ownedFields(live, [...masked, ...inherited]).map((field) => hideInOwnedField(field, values));
  return compact({ formatVersion: 1, apiVersion, kind, namespace: namespace || undefined, name, fields });
}

/** From a Pod to its Job and that Job's CronJob. Owner references can form a cycle. */
const MAX_DEPTH = 2;

/** The sensitive fields that an object has from its controller's template, as far as the user may read that. */
async function inheritedSensitiveFields(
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
