// Holds a plan to what happened in the cluster. It shares no code with the product.
import { expect } from "vitest";

const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** Where a plan's segment points in a map or a list. */
export function slot(holder, segment) {
  if (!isMap(segment)) return segment;
  return holder.findIndex((item) => Object.entries(segment).every(([key, value]) => item?.[key] === value));
}

export function at(object, segments) {
  return segments.reduce((holder, segment) => {
    const key = holder && slot(holder, segment);
    return holder && Object.hasOwn(holder, key) ? holder[key] : undefined;
  }, object);
}

/** What a write can set, without the stack's marks and the counters that the cluster keeps in annotations. */
export function content({ apiVersion: _version, status: _status, ...object }) {
  const copy = JSON.parse(JSON.stringify(object));
  const { metadata } = copy;
  for (const key of ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"])
    delete metadata[key];
  delete metadata.labels?.["applyset.kubernetes.io/part-of"];
  for (const key of [
    "trueup/member",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
  ])
    delete metadata.annotations?.[key];
  for (const key of ["labels", "annotations"])
    if (Object.keys(metadata[key] ?? {}).length === 0) delete metadata[key];
  return copy;
}

const GONE = Symbol("gone");

function swept(value) {
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, swept(item)]);
  const rest = entries.filter(([, item]) => item !== GONE);
  if (rest.length === 0) return GONE;
  return Array.isArray(value) ? rest.map(([, item]) => item) : Object.fromEntries(rest);
}

/** The object without the places that a plan names. Reordered lists are sorted. */
function unplanned(object, fields) {
  const copy = content(object);
  const places = fields.map(({ segments, reordered }) => {
    const holder = at(copy, segments.slice(0, -1));
    return { holder, key: holder && slot(holder, segments.at(-1)), reordered };
  });
  for (const { holder, key, reordered } of places)
    if (!reordered && holder && Object.hasOwn(holder, key)) holder[key] = GONE;
  for (const { segments, before } of fields.filter(({ reordered }) => reordered)) {
    const list = at(copy, segments);
    list.splice(0, list.length, ...before.map((key) => at(list, [key])));
  }
  return swept(copy);
}

/** An item that comes or goes is shown without the node port that the server has yet to choose. */
function withoutUnshownPorts(real, shown) {
  if (Array.isArray(real)) return real.map((item, index) => withoutUnshownPorts(item, shown?.[index]));
  return isMap(real) && "nodePort" in real ? { ...real, nodePort: shown?.nodePort && real.nodePort } : real;
}

/** Every planned field changed as shown, and nothing else did. */
export function expectOutcome(fields, before, after) {
  for (const field of fields) {
    const [was, is] = [before, after].map((object) => at(object, field.segments));
    expect(is, `${field.path} is planned, yet the same`).not.toEqual(was);
    if (field.sensitive) {
      expect(field.effect).toBe(was === undefined ? "added" : is === undefined ? "removed" : "changed");
    } else if (field.reordered) {
      const order = (list, keys) => keys.map((key) => slot(list, key));
      for (const places of [order(was, field.before), order(is, field.after)])
        expect(places, field.path).toEqual(places.toSorted((a, b) => a - b));
    } else {
      expect(field.before, `${field.path} before`).toEqual(was);
      if (field.assigned) expect(is, field.path).toBeDefined();
      else expect(field.after, `${field.path} after`).toEqual(withoutUnshownPorts(is, field.after));
    }
  }
  expect(unplanned(after, fields), "what the plan does not name").toEqual(unplanned(before, fields));
}
