// The server validates a CRD's defaults against its schema. So it can judge a custom resource that it will not admit.

import { dig, entries, isObject, listAt, own, textAt } from "../objects/json.js";
import type { KubeObject } from "../objects/object.js";

const NOT_IN_SCHEMA = ["apiVersion", "kind", "metadata", "status"];
const GROUP = "trueup.invalid";

/** A CRD with the schema of the object's version, in which the object's fields are the defaults. */
export function withObjectAsDefault(crd: KubeObject, object: KubeObject): KubeObject | undefined {
  const version = listAt(crd, "spec", "versions").find(
    (each) => `${textAt(crd, "spec", "group")}/${textAt(each, "name")}` === object.apiVersion,
  );
  const root = dig(version, "schema", "openAPIV3Schema");
  if (!isObject(root)) return undefined;
  const properties = entries(own(root, "properties")).map(([key, schema]) => {
    const value = NOT_IN_SCHEMA.includes(key) ? undefined : own(object, key);
    return [key, value === undefined || !isObject(schema) ? schema : { ...schema, default: value }];
  });
  const schema = { openAPIV3Schema: { ...root, properties: Object.fromEntries(properties) } };
  return {
    apiVersion: crd.apiVersion,
    kind: crd.kind,
    metadata: { name: `probes.${GROUP}` },
    spec: {
      group: GROUP,
      scope: "Cluster",
      names: { kind: "Probe", plural: "probes" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
}

/** The object's field that an error in such a CRD is about, if it is about one. */
export function fieldOfDefault(field: string): string | undefined {
  const [, top, rest] = /openAPIV3Schema\.properties\[([^\]]+)\]\.default(.*)$/.exec(field) ?? [];
  return top && top + rest;
}

/** Whether a value breaks the schema by itself. A mutating webhook may supply what is missing, or what a CEL rule wants. */
export function isAboutValue({ reason, message }: { reason: string; message: string }): boolean {
  return (
    /^FieldValue(NotSupported|TypeInvalid|TooLong|TooMany|Duplicate)$/.test(reason) ||
    / in body should (be|match|have at most) /.test(message)
  );
}
