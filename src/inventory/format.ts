import { orNothing } from "../core/errors.js";
import { isList, isObject, type Json, numberAt, own, textAt } from "../core/objects/json.js";
import { leadsElsewhere } from "../core/objects/object.js";
import { parsePattern } from "../core/objects/pattern.js";
import type { Blob, RecordIndex } from "../core/record/record.js";
import { parseWaitFor } from "../core/rules/readiness/wait-for.js";

export const RECORD_FORMAT = 2;
export const FORMAT = "trueup/format";

/** Version 2 only adds keys, so a record that has none of them stays one that the last release can use. */
export function formatOf({ undone, revisions, rules, readiness, hidesValues, hooks }: RecordIndex): number {
  return undone || revisions.some((each) => each.undone) || rules || readiness || hidesValues || hooks
    ? RECORD_FORMAT
    : 1;
}

const MAX_PARTS = 1000;

export function isBlob(value: Json | undefined): value is Blob {
  const parts = numberAt(value, "parts") ?? 0;
  return (
    /^[0-9a-f]+$/.test(textAt(value, "id") ?? "") &&
    Number.isInteger(parts) &&
    parts > 0 &&
    parts <= MAX_PARTS
  );
}

const isMode = (value: Json | undefined): boolean => value === "set" || value === "merge";
const isBlobOrAbsent = (value: Json | undefined): boolean => value === undefined || isBlob(value);
const every = (list: Json | undefined, test: (item: Json) => boolean): boolean =>
  isList(list) && list.every(test);
const hasTexts = (value: Json, keys: readonly string[]): boolean =>
  keys.every((key) => textAt(value, key) !== undefined);

/**
 * The index is checked by hand because every run reads it, and a schema library takes longer to load than a no-op to
 * run.
 */
export function asIndex(value: Json): RecordIndex | undefined {
  const isEntry = (entry: Json): boolean =>
    hasTexts(entry, ["group", "kind", "namespace", "name"]) &&
    own(entry, "name") !== "" &&
    ["namespace", "name"].every((key) => !leadsElsewhere(textAt(entry, key) ?? ""));
  const isRevision = (revision: Json): boolean =>
    numberAt(revision, "revision") !== undefined &&
    hasTexts(revision, ["time", "user", "outcome"]) &&
    isMode(own(revision, "mode")) &&
    isObject(own(revision, "summary")) &&
    isBlobOrAbsent(own(revision, "content"));
  const areRules = (rules: Json | undefined): boolean =>
    every(rules ?? [], (rule) => orNothing(() => parsePattern(textAt(rule, "path") ?? "")) !== undefined);
  const isReadiness = (rule: Json): boolean =>
    hasTexts(rule, ["kind"]) &&
    [own(rule, "ready"), own(rule, "failed")].every(
      (text) => text === undefined || orNothing(() => parseWaitFor(String(text))),
    );
  const hooks = own(value, "hooks");
  const areHooks = (state: Json): boolean =>
    every(own(state, "objects"), isEntry) &&
    every(own(state, "installing") ?? [], (key) => typeof key === "string");
  const valid =
    every(own(value, "readiness") ?? [], isReadiness) &&
    ["ignore", "mask"].every((key) => areRules(own(own(value, "rules"), key))) &&
    isMode(own(value, "mode")) &&
    every(own(value, "members"), isEntry) &&
    (hooks === undefined || areHooks(hooks)) &&
    every(own(value, "revisions"), isRevision) &&
    isBlobOrAbsent(own(own(value, "undone"), "input")) &&
    isBlobOrAbsent(own(value, "current"));
  return valid ? (value as unknown as RecordIndex) : undefined;
}
