// A plan without the sensitive values that stand outside sensitive fields. Planned changes keep the real ones.

import { hideInJson, hideInProblem, hideInText } from "../objects/hide-values.js";
import { compact, entries, equal, isObject, type Json } from "../objects/json.js";
import { pathText, type Segment } from "../objects/path.js";
import { HIDDEN, leaves } from "../objects/redact.js";
import type { SensitiveValues } from "../objects/sensitive-values.js";
import type { Change, Field, FieldChange, Plan } from "./plan.js";
import type { OwnedField } from "./views.js";

function hideInPath<T extends Field>(field: T, values: SensitiveValues): T {
  const segments = field.segments.map((segment) =>
    typeof segment === "number" ? segment : (hideInJson(segment, values, "name").value as Segment),
  );
  return equal(segments, field.segments) ? field : { ...field, path: pathText(segments), segments };
}

/** Whether a list item or list that comes or goes has more to show than its key. */
function hasMoreToShow(value: Json, last: Segment | undefined): boolean {
  const shown = leaves(value).filter((leaf) => !leaf.includes(HIDDEN));
  return shown.length > (isObject(last) ? entries(last).length : 0);
}

/**
 * The text around a value stays readable where the value itself stays. Where it changes, both sides
 * are hidden whole, since the other side may hold an older value that no Secret has any more.
 */
export function hideInField(given: FieldChange, values: SensitiveValues): FieldChange {
  const last = given.segments.at(-1);
  const key = typeof last === "string" ? last : "";
  const [was, is] = [given.before, given.after].map((side) =>
    side === undefined ? undefined : hideInJson(side, values, key),
  );
  const field = hideInPath(given, values);
  if (!was?.pieces.length && !is?.pieces.length) return field;
  const readable = was && is ? equal(was.pieces, is.pieces) : hasMoreToShow((was ?? is)?.value ?? null, last);
  if (readable) return compact({ ...field, before: was?.value, after: is?.value, redacted: true });
  const { before: _before, after: _after, reordered: _reordered, ...rest } = field;
  return { ...rest, sensitive: true, effect: !was ? "added" : is || field.assigned ? "changed" : "removed" };
}

export function hideInChange(change: Change, values: SensitiveValues): Change {
  const { fields, reason, blockedBy } = change;
  // A Secret's own values do not hide its keys, not even where `password` holds "password".
  const isKey = ({ segments }: Field): boolean => change.kind === "Secret" && segments[0] === "data";
  return compact({
    ...change,
    // Only a recreate's reason has words from the server.
    reason: reason && change.action === "recreate" ? hideInText(reason, values) : reason,
    fields: fields.map((field) => hideInField(field, isKey(field) ? values.inSecretKeys() : values)),
    blockedBy: blockedBy.map((block) => ({ ...block, reason: hideInText(block.reason, values) })),
  });
}

export function hideInOwnedField(given: OwnedField, values: SensitiveValues): OwnedField {
  const { value, ...field } = hideInPath(given, values);
  if (value === undefined) return field;
  const hidden = hideInJson(value, values, String(given.segments.at(-1)));
  return hidden.pieces.length > 0 ? { ...field, sensitive: true } : { ...field, value };
}

export function hideInPlan(plan: Plan, values: SensitiveValues): Plan {
  return {
    ...plan,
    warnings: plan.warnings.map((warning) => hideInProblem(warning, values)),
    changes: plan.changes.map((change) => hideInChange(change, values)),
    hooks: plan.hooks.map((hook) =>
      compact({
        ...hook,
        blockedBy: hook.blockedBy?.map((block) => ({ ...block, reason: hideInText(block.reason, values) })),
      }),
    ),
    kept: plan.kept.map((each) => ({
      ...each,
      fields: each.fields.map((field) => hideInPath(field, values)),
    })),
  };
}
