// A saved plan reads its Secrets again, and needs the same variables for that. It keeps no value that it does not show.

import {
  type Origin,
  openPlan,
  PLAN_FORMAT,
  planFileText,
  type SavedVariable,
} from "../../commands/plan-file.js";
import type { Declaration } from "../../config/target.js";
import { inputError, TrueupError } from "../../core/errors.js";
import { kindOf } from "../../core/objects/object.js";
import { leaves } from "../../core/objects/redact.js";
import type { StoredManifest } from "../../core/record/record.js";
import { hasSourceOf } from "../../manifests/source.js";
import type { Target } from "./target.js";
import type { TargetRun } from "./target-run.js";

function savedSubstitutes(
  { target, substituted }: TargetRun,
  stored: readonly StoredManifest[],
): Pick<Origin, "variables" | "images"> {
  if (!substituted) return {};
  const { variables, images, used, manifests } = substituted;
  const shown = stored.flatMap(({ object }) => leaves(object));
  const inSecrets = manifests
    .filter(({ object }) => kindOf(object) === "Secret")
    .flatMap(({ object }) => leaves([object.data ?? null, object.stringData ?? null]))
    .flatMap((text) => [text, Buffer.from(text, "base64").toString()]);
  const isShown = (name: string, text: string): boolean => {
    if (target.settingVariables?.includes(name) || used?.inSources.has(name)) return true;
    const holds = (each: string): boolean => each.includes(text);
    return shown.some(holds) && (used?.outsideSecrets.has(name) === true || !inSecrets.some(holds));
  };
  const saved = [...variables].map(([name, { text, sensitive, isDefault }]): [string, SavedVariable] => [
    name,
    !sensitive && isShown(name, text) ? { value: text } : { sensitive, default: isDefault },
  ]);
  return {
    ...(saved.length > 0 && { variables: Object.fromEntries(saved) }),
    ...(images.length > 0 && { images }),
  };
}

/** Which values a plan shows is known only once its manifests are stored, so the origin is completed last. */
export function withSubstitutesSaved(text: string, run: TargetRun, file: string): string {
  const generates = hasSourceOf(run.target.sources, "exec");
  if (!run.substituted && !generates) return text;
  const saved = openPlan(text, file);
  const origin = { ...saved.origin, ...savedSubstitutes(run, saved.manifests) };
  return planFileText({ ...saved, formatVersion: PLAN_FORMAT, origin });
}

/** The variables' values that a saved plan holds. */
export function savedValues({ variables = {} }: Origin): Map<string, string> {
  return new Map(
    Object.entries(variables).flatMap(([name, { value }]) => (value === undefined ? [] : [[name, value]])),
  );
}

/** The target with the plan's variables and images. A value that was given and is not kept must be given again. */
export function withSavedSubstitutes(target: Target, origin: Origin): Target {
  const { variables = {}, images = [] } = origin;
  const values = savedValues(origin);
  for (const [name, text] of target.given) {
    if (!Object.hasOwn(variables, name))
      throw inputError(`nothing uses --var ${name}: the plan was made without it`);
    if ((values.get(name) ?? text) !== text)
      throw new TrueupError("stale", `the plan was made with another value of ${name}. Plan again.`);
  }
  const declared = Object.entries(variables).map(([name, saved]): [string, Declaration] => {
    const own = (target.name !== undefined && target.declared[name]) || {};
    const sensitive = saved.sensitive || own.sensitive;
    if (saved.value !== undefined) return [name, { default: own.default ?? saved.value, sensitive }];
    // The default must not stand in for a value that was given, but it still says what type that has.
    return [name, { default: own.default, sensitive, required: !saved.default }];
  });
  return {
    ...target,
    declared: Object.fromEntries(declared),
    given: new Map([...target.given, ...values]),
    images,
  };
}
