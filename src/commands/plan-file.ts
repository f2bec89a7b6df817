import { hash } from "node:crypto";
import { z } from "zod";
import { inputError, orNothing, TrueupError } from "../core/errors.js";
import { parseAllowance } from "../core/guards/allow.js";
import { inUse } from "../core/guards/in-use.js";
import { isObject, numberAt, parseJson, stringifyJson } from "../core/objects/json.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { FieldChange, Plan } from "../core/plan/plan.js";
import { hidesValues } from "../core/record/content.js";
import type { StoredManifest } from "../core/record/record.js";
import type { ManifestSource } from "../manifests/source.js";

export const PLAN_FORMAT = 2;

/** Version 2 only adds keys, so a plan that has none of them stays one that the last release can run. */
export function formatFor({
  plan,
  options,
  manifests,
}: Omit<SavedPlan, "formatVersion">): SavedPlan["formatVersion"] {
  const fields: readonly FieldChange[] = [...plan.changes, ...plan.kept].flatMap((each) => each.fields);
  const aboutHolds =
    plan.held.length > 0 || options.allow?.some((text) => parseAllowance(text).guard === inUse.name);
  const hasNewKey =
    aboutHolds || fields.some(({ generated, redacted, keptAs }) => generated || redacted || keptAs);
  const aboutEffects = plan.effects.length > 0 || options.failOn || options.restartStale;
  return hasNewKey ||
    plan.hooks ||
    aboutEffects ||
    options.regenerate ||
    options.rollbackOnFailure ||
    options.readiness ||
    hidesValues(manifests)
    ? PLAN_FORMAT
    : 1;
}

/** Where the manifests came from, to read secret values from there again. */
export interface Origin {
  readonly sources: readonly ManifestSource[];
  readonly recursive?: boolean;
  readonly commit?: string;
  readonly variables?: Readonly<Record<string, SavedVariable>>;
  readonly images?: readonly string[];
}

export interface SavedVariable {
  /** Absent for a value that the plan does not show, which must be given again. */
  readonly value?: string;
  readonly sensitive?: boolean;
  /** The value was the config's default. */
  readonly default?: true;
}

/** What tells the plan's cluster from another. */
export interface ClusterIdentity {
  readonly server: string;
  /** Where manifests without a namespace went. */
  readonly namespace: string;
  readonly clusterUid?: string;
  readonly namespaceUid?: string;
}

export interface SavedPlan {
  readonly formatVersion: 1 | typeof PLAN_FORMAT;
  /** Without `hooks`, the stack has none, or the plan is from a release that took them for ordinary objects. */
  readonly plan: Omit<Plan, "hooks"> & Partial<Pick<Plan, "hooks">>;
  readonly binding: ClusterIdentity;
  /** The stack's last revision at the time. */
  readonly revision?: string;
  readonly origin: Origin;
  readonly options: PlanOptions;
  readonly manifests: readonly StoredManifest[];
}

const texts = z.array(z.string());
const rules = z.array(z.looseObject({ path: z.string() })).optional();
const identity = { apiVersion: z.string(), kind: z.string() };

const shape = z.object({
  formatVersion: z.literal([1, PLAN_FORMAT]),
  plan: z.looseObject({
    context: z.string(),
    hooks: z.array(z.looseObject({ event: z.string(), kind: z.string(), name: z.string() })).optional(),
    changes: z.array(
      z.looseObject({
        ...identity,
        action: z.string(),
        name: z.string(),
        fields: z.array(z.looseObject({})),
        blockedBy: z.array(z.looseObject({})),
      }),
    ),
  }),
  binding: z.looseObject({ server: z.string(), namespace: z.string() }),
  origin: z.looseObject({
    sources: z.array(z.unknown()),
    variables: z.record(z.string(), z.looseObject({ value: z.string().optional() })).optional(),
    images: texts.optional(),
  }),
  options: z.looseObject({
    stack: z.string().optional(),
    mode: z.enum(["set", "merge"]),
    selector: z.string().optional(),
    allow: texts.optional(),
    regenerate: texts.optional(),
    failOn: texts.optional(),
    ignore: rules,
    mask: rules,
    readiness: z.array(z.looseObject({ kind: z.string() })).optional(),
  }),
  manifests: z.array(
    z.looseObject({
      object: z.looseObject({ ...identity, metadata: z.looseObject({ name: z.string().optional() }) }),
      source: z.object({ file: z.string(), line: z.number() }),
      withheld: z.array(texts).optional(),
    }),
  ),
});

/** What a create writes is in the manifests alone, so comparing plans would not show an edit to them. */
function checksumOf(saved: object): string {
  return hash("sha256", stringifyJson(saved));
}

export function planFileText(saved: SavedPlan): string {
  return `${stringifyJson({ ...saved, checksum: checksumOf(saved) }, 2)}\n`;
}

export function openPlan(text: string, file: string): SavedPlan {
  const value = orNothing(() => parseJson(text));
  const format = numberAt(value, "formatVersion") ?? 0;
  if (format > PLAN_FORMAT) {
    throw inputError(`${file} has format ${format}, from a newer trueup. Upgrade trueup to run it.`);
  }
  if (!isObject(value) || !shape.safeParse(value).success) {
    throw inputError(`${file} is not a saved plan, or is damaged. Make one with: trueup plan --out FILE`);
  }
  // The value itself is used: parsing would copy it, and lose keys such as `__proto__`.
  const { checksum, ...saved } = value;
  if (checksum === checksumOf(saved)) return saved as unknown as SavedPlan;
  throw new TrueupError("stale", `${file} was edited after the plan was made. Plan again.`);
}
