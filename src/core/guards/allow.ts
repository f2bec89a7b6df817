import { groupBy, unique } from "../collections.js";
import { inputError } from "../errors.js";
import { namesOfKind } from "../fields/field-rules.js";
import { keyOf, type Ref } from "../objects/object.js";
import { cascade } from "./cascade.js";
import { dataLoss, dataLossByUpdate } from "./data-loss.js";
import { deleteFirst, unverified } from "./delete-first.js";
import { empty } from "./empty.js";
import type { Allowances, Guard, Named } from "./guard.js";
import { history } from "./history.js";
import { inUse } from "./in-use.js";
import { massDelete } from "./mass-delete.js";
import { recreate, recreateFinishedJob } from "./recreate.js";
import { takeover } from "./takeover.js";

export const GUARDS: readonly Guard[] = [
  empty,
  massDelete,
  dataLoss,
  dataLossByUpdate,
  cascade,
  inUse,
  recreate,
  recreateFinishedJob,
  deleteFirst,
  unverified,
  takeover,
  history,
];
export const GUARD_NAMES: readonly string[] = unique(GUARDS.map(({ name }) => name));

export function judgesWholePlan(name: string): boolean {
  return GUARDS.some((guard) => guard.name === name && guard.wholePlan);
}

interface Scope {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
}

interface Allowance {
  readonly guard: string;
  /** The guard is lifted for every object unless this is given. */
  readonly scope?: Scope;
}

/** Reads `GUARD[=KIND[.GROUP]/[NAMESPACE/]NAME]`, also as a plan prints it, with the flag in front. */
export function parseAllowance(text: string): Allowance {
  const [, guard = "", target] = /^(?:--allow )?([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  if (!GUARD_NAMES.includes(guard)) {
    throw inputError(`"${guard}" is not a guard. The guards are: ${GUARD_NAMES.join(", ")}.`);
  }
  if (target === undefined) return { guard };
  const [, kind, namespace, name] = /^([^/]+)\/(?:([^/]+)\/)?([^/]+)$/.exec(target) ?? [];
  if (kind && name) return { guard, scope: { kind: kind.toLowerCase(), namespace, name } };
  throw inputError(`--allow ${text} names no object. Write ${guard}=KIND[.GROUP]/[NAMESPACE/]NAME.`);
}

/** From the shortest to the one that fits no other object. The core group is spelled `core`. */
function spellings(ref: Ref): string[] {
  const place = ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name;
  return [`${ref.kind}/${ref.name}`, `${ref.kind}/${place}`, `${ref.kind}.${ref.group || "core"}/${place}`];
}

export function allowancesOf(texts: readonly string[], changes: readonly Named[]): Allowances {
  const index = () =>
    groupBy(
      changes.flatMap((change) => {
        const { ref, resource } = change;
        return unique(namesOfKind(ref, resource))
          .flatMap((each) => [`${each}/${ref.name}`, `${each}/${ref.namespace}/${ref.name}`])
          .map((scope) => ({ scope, ref }));
      }),
      ({ scope }) => scope,
    );
  let byScope: ReturnType<typeof index> | undefined;
  const within = ({ kind, namespace, name }: Scope): readonly { ref: Ref }[] => {
    byScope ??= index();
    return byScope.get([kind, namespace, name].filter(Boolean).join("/")) ?? [];
  };

  const lifted = new Set(
    texts.flatMap((text) => {
      const { guard, scope } = parseAllowance(text);
      const refs = scope ? within(scope).map(({ ref }) => ref) : [];
      if (refs.length > 1) {
        const choices = unique(refs.map((ref) => `${guard}=${shortest(guard, ref)}`)).join(" or ");
        throw inputError(`--allow ${text} fits more than one object. Write ${choices}.`);
      }
      return scope ? refs.map((ref) => `${guard}=${keyOf(ref)}`) : guard;
    }),
  );

  function shortest(guard: string, ref: Ref): string | undefined {
    const isSole = (target: string): boolean => {
      const { scope } = parseAllowance(`${guard}=${target}`);
      return scope !== undefined && within(scope).length === 1;
    };
    return spellings(ref).find(isSole) ?? spellings(ref).at(-1);
  }

  return {
    covers: ({ name }, change) => lifted.has(name) || lifted.has(`${name}=${change.key}`),
    flagFor: ({ name, wholePlan }, change) =>
      `--allow ${wholePlan ? name : `${name}=${shortest(name, change.ref)}`}`,
  };
}
