// Decides which of a chart's generated values stay as the cluster has them, and which are made anew.

import { groupBy, unique } from "../collections.js";
import { runsOnUpgrade } from "../hooks/select.js";
import { equal, type Json } from "../objects/json.js";
import { lifecycleHookOf } from "../objects/lifecycle-hooks.js";
import type { KubeObject } from "../objects/object.js";
import { possiblePasswords } from "./bcrypt.js";
import { laidOutAs, nearEnd, plainPem } from "./certificates.js";
import { changesContent, inputsOf, isChecksum } from "./checksums.js";
import { type Place, withValue } from "./places.js";
import { bare, encoded, filled, type Part } from "./template.js";
import { type GeneratedValue, generatedValuesOf, type Rendered } from "./values.js";
import {
  certificatePairs,
  freshValueOf,
  type Hashes,
  hashesAmong,
  isTorn,
  liveValueOf,
  spread,
  type Variable,
  variablesOf,
} from "./variables.js";

/** `carried` is written, but with the generated parts that the cluster has elsewhere. */
type ValueDecision = "kept" | "carried" | "anew";

export interface Verdict {
  readonly place: Place;
  readonly decision: ValueDecision;
  /** The live value fits the chart, but has to follow one that is made anew. */
  readonly follows: boolean;
  /** It is secret, or was generated together with a value that is. */
  readonly secret: boolean;
  /** When a kept certificate ends, once that is near. */
  readonly expires?: string;
}

export interface Settled {
  readonly object: KubeObject;
  readonly verdicts: readonly Verdict[];
}

interface Settlement {
  /** One for each rendered object, in their order. */
  readonly objects: readonly Settled[];
  /** The old and new values that are secret, or were generated together with one that is. */
  readonly sensitiveValues: readonly string[];
  /** A value looks edited, but more renders may show that it is not. */
  readonly uncertain: boolean;
}

interface Decision {
  readonly value: GeneratedValue;
  readonly decision: ValueDecision;
  readonly json: Json;
}

/** What the cluster has for a part, here or elsewhere. Nothing means that the part is made anew. */
type Recall = (part: Part, own: string | undefined) => string | undefined;

function decide(value: GeneratedValue, recall: Recall): Decision {
  const { template, liveParts, live } = value;
  const recalled = template.parts.map((part, k) => recall(part, liveParts?.[k]));
  if (live !== undefined && liveParts?.every((text, k) => text === recalled[k]))
    return { value, decision: "kept", json: live };
  const fresh = template.parts.map(({ text }) => text);
  const texts = fresh.map((text, k) => recalled[k] ?? text);
  const decision = recalled.includes(undefined) ? "anew" : "carried";
  if (equal(texts, fresh)) return { value, decision, json: value.value };
  const text = encoded(filled(template, texts));
  return {
    value,
    decision,
    json: typeof value.value === "number" && /^-?\d+$/.test(text) ? Number(text) : text,
  };
}

/** What a chart generates, and how those values belong together. */
interface Generated extends Hashes {
  readonly values: readonly GeneratedValue[];
  readonly variables: readonly Variable[];
  readonly pairs: readonly Variable[][];
}

function generatedIn(rendered: readonly Rendered[], given: readonly Json[]): Generated {
  const values = rendered.flatMap(generatedValuesOf);
  const variables = variablesOf(values);
  const pairs = certificatePairs(variables);
  const { derived, outdated } = hashesAmong(variables, () =>
    possiblePasswords(
      given,
      rendered.map(({ object }) => object),
    ),
  );
  return { values, variables, pairs, derived, outdated };
}

/** `given` are the chart's values, among which a hashed password is sought. */
export function keepGenerated(rendered: readonly Rendered[], given: readonly Json[] = []): Settlement {
  const generated = generatedIn(rendered, given);
  const withoutHooks = settle(rendered, generated, []);
  const changesMember = rendered.some(
    ({ object, live }, k) =>
      !lifecycleHookOf(object) && changesContent(withoutHooks.objects[k]?.object ?? object, live),
  );
  const starting = changesMember ? rendered.filter(({ object }) => runsOnUpgrade(object)) : [];
  return starting.length > 0 ? settle(rendered, generated, starting) : withoutHooks;
}

/** `starting` are the hooks that the run is expected to start. */
function settle(
  rendered: readonly Rendered[],
  generated: Generated,
  starting: readonly Rendered[],
): Settlement {
  const { values, variables, pairs, derived, outdated } = generated;
  const lacking = variables.flatMap((variable) => {
    const origin = derived.get(variable)?.from ?? variable;
    const isLacking =
      liveValueOf(origin) === undefined || variable.some(({ value }) => value.owner.regenerate);
    return isLacking ? [origin] : [];
  });
  const ties = [...pairs, ...[...derived].map(([variable, { from }]) => [variable, from])];
  // A hook's object is often gone. While the hook does not run, no member has to fit the values that it alone has.
  const isIdle = (variable: Variable): boolean =>
    variable.every(
      ({ value: { owner } }) =>
        lifecycleHookOf(owner.object) && !owner.regenerate && !starting.includes(owner),
    );
  const wanting = [...lacking, ...outdated];
  const torn = pairs.filter((pair) => !pair.some(isIdle) && isTorn(pair, starting));
  const anew = new Set([
    ...spread([...wanting.filter((each) => !isIdle(each)), ...torn.flat()], ties),
    ...spread(
      wanting.filter(isIdle),
      ties.filter((tie) => tie.every(isIdle)),
    ),
  ]);

  const variableOf = new Map(
    variables.flatMap((variable) => variable.map(({ part }) => [part, variable] as const)),
  );
  const textOf = (variable: Variable): string => {
    const origin = derived.get(variable);
    return origin ? origin.derive(textOf(origin.from)) : (liveValueOf(variable) ?? freshValueOf(variable));
  };
  const recallFor =
    ({ owner }: GeneratedValue): Recall =>
    (part, own) => {
      const variable = variableOf.get(part);
      if (!variable || anew.has(variable)) return undefined;
      if (own !== undefined && !owner.behind) return own;
      const text = textOf(variable);
      if (own !== undefined && plainPem(own) === plainPem(text)) return own;
      return part.form === "pem" ? laidOutAs(part.text, text) : text;
    };

  const isDerived = ({ template }: GeneratedValue): boolean =>
    [...derived.keys()].some((variable) => variable.some(({ part }) => template.parts.includes(part)));
  const checksums = new Set(values.filter((value) => isChecksum(value) && !isDerived(value)));
  const plain = values
    .filter((value) => !checksums.has(value))
    .map((value) => decide(value, recallFor(value)));
  const drafts = settled(rendered, plain);
  const changing = new Set(
    rendered.filter(
      (each, k) =>
        (each.live || !lifecycleHookOf(each.object)) &&
        changesContent(drafts[k]?.object ?? each.object, each.live),
    ),
  );
  const generating = new Set(plain.map(({ value }) => value.owner));
  const sums = [...checksums].map((checksum) => {
    const { behind, regenerate } = checksum.owner;
    const isOutdated =
      behind || regenerate || inputsOf(checksum, rendered, generating).some((each) => changing.has(each));
    return decide(checksum, (_part, own) => (isOutdated ? undefined : own));
  });
  const decisions = [...plain, ...sums];
  const secret = spread(variables.filter(isSecret), ties);
  return {
    objects: settled(rendered, decisions, checksums, new Set([...secret].flat().map(({ value }) => value))),
    sensitiveValues: sensitiveAmong(secret, decisions),
    uncertain: values.some(({ uncertain, owner }) => uncertain && !owner.regenerate),
  };
}

function isSecret(variable: Variable): boolean {
  return variable.some(
    ({ value, part }) => part.form !== "time" && (value.sensitive || part.text.includes("PRIVATE KEY")),
  );
}

/** Whole values count too, since they may hold a secret part in an encoding in which no search finds it. */
function sensitiveAmong(secret: ReadonlySet<Variable>, decisions: readonly Decision[]): string[] {
  const uses = [...secret].flat();
  const exposed = new Set(uses.map(({ value }) => value).filter(({ sensitive }) => !sensitive));
  const wholes = decisions
    .filter(({ value }) => exposed.has(value))
    .flatMap(({ value, json }) => [json, value.live ?? []].flat());
  return unique([
    ...uses.flatMap(({ part, live }) => [part.text, live ?? []].flat()).map(bare),
    ...wholes.map(String),
  ]);
}

function settled(
  rendered: readonly Rendered[],
  decisions: readonly Decision[],
  checksums?: ReadonlySet<GeneratedValue>,
  secrets?: ReadonlySet<GeneratedValue>,
): Settled[] {
  const byOwner = groupBy(decisions, ({ value }) => value.owner);
  return rendered.map((owner) => {
    const own = byOwner.get(owner) ?? [];
    const object = own.reduce(
      (sum: Json, { value, json }) => withValue(sum, value.place, json),
      owner.object,
    );
    const verdicts = own.map(({ value, decision }): Verdict => {
      const ends = value.template.parts.map(({ text }, k) => nearEnd(value.liveParts?.[k] ?? "", text));
      const follows = decision === "anew" && value.liveParts !== undefined && !checksums?.has(value);
      const secret = value.sensitive || Boolean(secrets?.has(value));
      return {
        place: value.place,
        decision,
        follows,
        secret,
        expires: decision === "kept" ? ends.find(Boolean) : undefined,
      };
    });
    return { object: object as KubeObject, verdicts };
  });
}
