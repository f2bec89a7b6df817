// Types do not bind JavaScript, and a misspelt `context` or `prune` that was ignored would delete the wrong things.

import { z } from "zod";
import type { ConnectOptions } from "../cluster/options.js";
import { faultsOf, withValidKeys } from "../config/issues.js";
import { checkedBy, readinessRules, SOURCES } from "../config/schema.js";
import { inputError, refuseInput } from "../core/errors.js";
import { checkRuleName } from "../core/fields/field-rules.js";
import type { Json } from "../core/objects/json.js";
import { checkPath } from "../core/objects/pattern.js";
import type { PlanOptions } from "../core/plan/options.js";
import { EFFECT_TYPES } from "../core/plan/plan.js";
import type { ExecuteOptions, PlanHooks } from "../engine/events.js";
import type { Used } from "../manifests/source.js";
import { parseImageRule, unmatchedImage } from "../manifests/substitute/images.js";
import { VARIABLE_NAME, type Variables } from "../manifests/substitute/references.js";
import type { Environment, ReadOptions } from "./options.js";

const text = z.string();
const texts = z.array(text);
const flag = z.boolean();
const count = z.int().min(0);
const milliseconds = z.number().min(0);
const callback = z.custom((value) => typeof value === "function", "it must be a function");
const signal = z.instanceof(AbortSignal, { error: "it must be an AbortSignal" });
const ruleName = checkedBy(checkRuleName);
const rules = z.array(
  z.strictObject({
    path: checkedBy(checkPath),
    kind: ruleName.optional(),
    namespace: ruleName.optional(),
    name: ruleName.optional(),
  }),
);
const variable = z.union([
  text.min(1),
  z.number(),
  flag,
  z.strictObject({ value: text.min(1), sensitive: flag }),
]);
const hooks = { signal, onEvent: callback };
// `process.env` is no plain object, so it would fail as a record.
const environment = { cwd: text, env: z.object({}) };

/** The compiler keeps the keys the same as the type's. */
function optionsOf<T>(shape: Record<keyof T, z.ZodType>): z.ZodType {
  return z.strictObject(shape).partial();
}

export const SHAPES = {
  sources: z.array(z.union([text, ...Object.values(SOURCES)])),
  objects: z.array(z.unknown()),
  read: optionsOf<ReadOptions>({
    ...environment,
    recursive: flag,
    namespace: text,
    signal,
    connection: z.object({}).nullable(),
    stack: text,
    variables: z.record(
      text.regex(VARIABLE_NAME),
      z.custom(
        (value) => variable.safeParse(value).success,
        "it must be text that is not empty, a number, a boolean or { value, sensitive }",
      ),
    ),
    images: texts,
    enableExec: flag,
  }),
  connect: optionsOf<ConnectOptions & Environment>({
    ...environment,
    ...{ kubeconfig: text, context: text, cluster: text, user: text, server: text, token: text },
    ...{ certificateAuthority: text, clientCertificate: text, clientKey: text },
    ...{ insecureSkipTlsVerify: flag, tlsServerName: text, username: text, password: text },
    ...{ as: text, asGroup: texts, asUid: text, disableCompression: flag },
    ...{ requestTimeoutMs: milliseconds, concurrency: z.int().min(1), onRequest: callback },
  }),
  plan: optionsOf<PlanOptions & PlanHooks>({
    ...hooks,
    ...{ stack: text, mode: z.enum(["set", "merge"]), namespace: text, selector: text, cluster: text },
    ...{ prune: flag, allow: texts, maxDeletes: count, forceConflicts: flag, refresh: flag, hooks: flag },
    ...{ failOn: z.array(z.enum(EFFECT_TYPES)), restartStale: flag },
    ...{ dryRun: z.enum(["server", "client"]), lockTimeoutMs: milliseconds, wait: flag },
    ...{ exact: flag, ignore: rules, mask: rules, regenerate: texts, createNamespace: flag },
    ...{ rollbackOnFailure: flag, retry: flag },
    readiness: readinessRules,
    managers: z.strictObject({ people: texts, controllers: texts }).partial(),
  }),
  execute: optionsOf<ExecuteOptions>({
    ...hooks,
    ...{
      wait: flag,
      logs: flag,
      rollbackOnFailure: flag,
      timeoutMs: milliseconds,
      unattended: flag,
      holder: text,
      commit: text,
    },
  }),
};

export function checked<T>(name: string, value: T, shape: z.ZodType): T {
  const { error } = shape.safeParse(value, { error: withValidKeys });
  if (!error) return value;
  const problems = faultsOf(error.issues, value as Json).map(({ path, message }) => ({
    message: `${[name, ...path].join(".")} ${message}`,
  }));
  throw inputError(problems);
}

export function variablesOf({ variables = {} }: ReadOptions): Variables {
  return new Map(
    Object.entries(variables).map(([name, given]) => [
      name,
      typeof given === "object" ? { ...given, text: given.value } : { value: given, text: String(given) },
    ]),
  );
}

/** A misspelt name would leave its reference in the manifests, and a misspelt repository the old image. */
export function refuseUnused({ variables = {}, images = [] }: ReadOptions, used: Used | undefined): void {
  refuseInput([
    ...Object.keys(variables)
      .filter((name) => !used?.variables.has(name))
      .map((name) => `nothing uses the variable ${name}`),
    ...images.filter((text) => !used?.images.has(parseImageRule(text).image)).map(unmatchedImage),
  ]);
}
