import { groupBy } from "../collections.js";
import { groupKind, keyOf, type Ref } from "../objects/object.js";
import { isFinishedJob, isNamespaceDefault } from "../rules/kinds.js";
import { isFilledIn, mayProvide, provides, SECRET_MAKER_KINDS } from "../rules/providers.js";
import type { Reference } from "../rules/references.js";
import type { EffectContext, EffectRule } from "./context.js";
import { dataOf, isUpdated, nameIn, quotable, type Read, referencesIn, type Transition } from "./effect.js";
import { hasPort, losesBackend } from "./no-backend.js";
import { changesTemplate } from "./restart.js";

interface Need {
  readonly user: Transition;
  readonly reference: Reference;
}

const idOf = ({ to, key, port }: Reference): string => `${keyOf(to)} ${key} ${port}`;
const isRequired = ({ optional, tolerated }: Reference): boolean => !optional && !tolerated;

/** What the changes put to the test: what a written object newly names or its new pods need, and what is taken away. */
function needsIn(context: EffectContext): Need[] {
  const written = context.changed.flatMap((user) => {
    const isFresh = !isUpdated(user) || changesTemplate(user);
    const earlier = new Set(
      referencesIn(isFresh ? undefined : user.before)
        .filter(isRequired)
        .map(idOf),
    );
    return referencesIn(user.after)
      .filter((reference) => !earlier.has(idOf(reference)))
      .map((reference) => ({ user, reference }));
  });
  const hasLost = ({ before, after }: Transition, key: string | undefined): boolean =>
    Boolean(before) && (!after || (key !== undefined && dataOf(before).has(key) && !dataOf(after).has(key)));
  const takesAway = context.changed.some((each) =>
    [undefined, ...dataOf(each.before).keys()].some((key) => hasLost(each, key)),
  );
  const losing = (takesAway ? context.all : [])
    .filter(({ after }) => after && !isFinishedJob(after))
    .flatMap((user) =>
      referencesIn(user.after).flatMap((reference) => {
        const target = context.get(reference.to);
        return target && hasLost(target, reference.key) ? { user, reference } : [];
      }),
    );
  return [...written, ...losing].filter(
    ({ user, reference }) => isRequired(reference) && !losesBackend(user, reference, context),
  );
}

/** Returns whether an object will be there although the plan does not write it. */
function providerTest(context: EffectContext): (target: Ref) => boolean {
  const verdicts = new Map<string, boolean>();
  const isProvided = (target: Ref): boolean => {
    const { kind, name, group } = target;
    return (
      isNamespaceDefault({ apiVersion: `${group}/v1`, kind, metadata: { name } }, true) ||
      context.input.hooks.some(
        (hook) => (hook.kind === kind && hook.metadata.name === name) || mayProvide(hook, target),
      ) ||
      context.all.some(({ after }) => after && provides(after, target)) ||
      context.changed.some(({ after }) => after && mayProvide(after, target))
    );
  };
  return (target) => {
    verdicts.set(keyOf(target), verdicts.get(keyOf(target)) ?? isProvided(target));
    return verdicts.get(keyOf(target)) === true;
  };
}

/** The table cannot know whether a custom kind has namespaces. */
function targetOf({ to }: Reference, context: EffectContext): Transition | undefined {
  return context.get(to) ?? context.get({ ...to, namespace: "" });
}

function isPlanned(reference: Reference, context: EffectContext): boolean {
  return Boolean(targetOf(reference, context)?.planned) || context.input.live.has(keyOf(reference.to));
}

function readFor({ to, key, port }: Reference): Read {
  const metadataOnly = key === undefined && port === undefined;
  return { kind: groupKind(to), namespace: to.namespace, name: to.name, metadataOnly };
}

/** The needs that are known to go unmet, each with what it lacks. */
function unmet(context: EffectContext): (Need & { readonly lack: string })[] {
  const isProvided = providerTest(context);
  return needsIn(context).flatMap(({ user, reference }) => {
    const { to, key, port } = reference;
    if (!isPlanned(reference, context) && !context.knows(readFor(reference))) return [];
    const { before, after } = targetOf(reference, context) ?? {};
    const lacksKey = key !== undefined && !dataOf(after).has(key);
    if (after && hasPort(after, port) && (!lacksKey || (isFilledIn(after) && !dataOf(before).has(key))))
      return [];
    if (isProvided(to)) return [];
    const name = nameIn(user, to);
    const part = lacksKey ? `key ${quotable(key, user)}` : `port ${quotable(`${port}`, user)}`;
    const lack = after ? `${name} has no ${part}` : `${name} ${before ? "is deleted" : "does not exist"}`;
    return { user, reference, lack };
  });
}

export const missingReference: EffectRule = {
  type: "missing-reference",
  reads(context) {
    const outside = needsIn(context).filter(({ reference }) => !isPlanned(reference, context));
    const groups = groupBy(
      outside.map(({ reference }) => readFor(reference)),
      ({ kind, namespace }) => `${kind}/${namespace}`,
    );
    // One list serves all names of a kind in a namespace.
    const targets = [...groups.values()].map(([first, ...rest]) => ({
      ...first,
      name: rest.every(({ name }) => name === first.name) ? first.name : undefined,
      metadataOnly: [first, ...rest].every(({ metadataOnly }) => metadataOnly),
    }));
    const secrets = unmet(context).filter(({ reference }) => groupKind(reference.to) === "Secret");
    const makers = secrets.flatMap(({ reference: { to } }) =>
      SECRET_MAKER_KINDS.map((kind) => ({ kind, namespace: to.namespace })),
    );
    return [...targets, ...makers];
  },
  find: (context) => unmet(context).map(({ user, lack }) => ({ object: user, reason: lack })),
};
