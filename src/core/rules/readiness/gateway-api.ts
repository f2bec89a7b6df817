// The conditions are those of the Gateway API's apis/v1. Most refusals can heal through a change to another object.

import { dig, type Json, listAt, own, textAt } from "../../objects/json.js";
import type { KubeObject } from "../../objects/object.js";
import {
  allTrue,
  failed,
  type Health,
  isStale,
  progressing,
  type ReadinessRule,
  ready,
  wordsOf,
} from "./health.js";

/** The reasons for `Accepted=False` that only a change to the object itself cures. */
const FINAL = new Set<string | undefined>([
  "Invalid",
  "UnsupportedAddress",
  "UnsupportedValue",
  "IncompatibleFilters",
]);
/** The status with which each of these conditions reports trouble. */
const TROUBLE = new Map<string | undefined, string>([
  ["Accepted", "False"],
  ["Programmed", "False"],
  ["ResolvedRefs", "False"],
  ["Conflicted", "True"],
  ["PartiallyInvalid", "True"],
]);

/** `report` is the status, or its part about one listener or parent. */
function healthIn(object: KubeObject, report: Json | undefined, needed: readonly string[]): Health {
  const troubles = listAt(report, "conditions").filter(
    (each) => !isStale(each, object) && TROUBLE.get(textAt(each, "type")) === own(each, "status"),
  );
  const final = troubles.find(
    (each) => own(each, "type") === "Accepted" && FINAL.has(textAt(each, "reason")),
  );
  if (final) return failed(wordsOf(final));
  return troubles.length > 0 ? progressing(wordsOf(troubles[0])) : allTrue(object, needed, report);
}

const about = (part: string, { state, reason }: Health): Health => ({ state, reason: `${part}: ${reason}` });

const worst = (all: readonly Health[]): Health | undefined =>
  all.find(({ state }) => state === "failed") ?? all.find(({ state }) => state === "progressing");

export const gatewayClass: ReadinessRule = {
  check: (object) => healthIn(object, object.status, ["Accepted"]),
};

export const gateway: ReadinessRule = {
  check(object) {
    const listeners = listAt(object, "status", "listeners").map((listener) =>
      about(`listener ${textAt(listener, "name")}`, healthIn(object, listener, [])),
    );
    return (
      worst([healthIn(object, object.status, ["Accepted", "Programmed"]), ...listeners]) ??
      ready("programmed")
    );
  },
};

/** A controller may leave the section and the port out of its report. */
function isReportOn(parent: Json, reported: Json | undefined, route: KubeObject): boolean {
  const defaults = { kind: "Gateway", namespace: route.metadata.namespace, name: "" };
  return (
    Object.entries(defaults).every(
      ([key, usual]) => (own(parent, key) ?? usual) === (own(reported, key) ?? usual),
    ) && ["sectionName", "port"].every((key) => [undefined, own(parent, key)].includes(own(reported, key)))
  );
}

function routeHealth(object: KubeObject): Health {
  const parents = listAt(object, "spec", "parentRefs").flatMap((parent) => {
    const name = `${textAt(parent, "kind") ?? "Gateway"} ${textAt(parent, "name")}`;
    const reports = listAt(object, "status", "parents")
      .filter((report) => isReportOn(parent, dig(report, "parentRef"), object))
      .map((report) => ({ report, health: healthIn(object, report, ["Accepted"]) }));
    // The report of a controller that no longer has the parent stays behind for ever.
    const current = reports.filter(
      ({ report }) => !listAt(report, "conditions").every((each) => isStale(each, object)),
    );
    if (reports.length === 0) return progressing(`${name} has not accepted it yet`);
    return (current.length > 0 ? current : reports).map(({ health }) => about(name, health));
  });
  return worst(parents) ?? ready(parents.length > 0 ? "accepted" : "has no parent");
}

export const route: ReadinessRule = {
  check: routeHealth,
  betweenWaves: (object) =>
    routeHealth(object).state === "progressing" ? ready("its Gateway or backend may come later") : undefined,
  owesNoStatus: true,
};
