import { randomInt } from "node:crypto";
import { mapPool, unique, uniqueBy } from "../../core/collections.js";
import type { Problem } from "../../core/errors.js";
import { creation } from "../../core/fields/predict.js";
import { applyConfiguration } from "../../core/fields/propose.js";
import { unmatched } from "../../core/generated/places.js";
import { type DeleteImpact, listed } from "../../core/guards/guard.js";
import {
  type HookPlan,
  hookChanges,
  type PlannedHook,
  plannedHook,
  replacesLive,
} from "../../core/hooks/planned.js";
import { changeFinder, type HookAtEvent, isOldHookObject, TIMING } from "../../core/hooks/select.js";
import { hookRef, type StatedHook } from "../../core/hooks/stated.js";
import { compact, equal, type Json } from "../../core/objects/json.js";
import { withoutNulls } from "../../core/objects/normalize.js";
import { describe, keyOf, place, refOf, withMetadata } from "../../core/objects/object.js";
import { secretsOf } from "../../core/objects/secrecy.js";
import { type Deferral, deletedBy, isWrite, type Observed, withLive } from "../../core/plan/change.js";
import type { PlannedRun } from "../../core/plan/planned-run.js";
import { storedManifests } from "../../core/record/content.js";
import { type StoredManifest, standingFailure } from "../../core/record/record.js";
import { completionOf, runsToCompletion } from "../../core/rules/hooks.js";
import { keepMarker } from "../../core/rules/markers.js";
import { healthOf } from "../../core/rules/readiness.js";
import { isBackendDown } from "../../core/rules/refusals.js";
import type { Draft } from "../../core/stages/draft.js";
import { findImpact } from "../impact/impact.js";
import type { ObservedHooks } from "../observe/hooks.js";
import type { Observing } from "../observe/observe.js";
import { Problems, refusalProblems } from "../problems.js";
import { deferHook } from "../stages/hooks.js";
import { dryRunAll } from "./dry-run.js";
import { unwritable, whyUnwritable } from "./record.js";
import { checkRemovals } from "./removals.js";

interface DryRunHooks extends HookPlan {
  /** Of the objects that hooks delete, by UID. */
  readonly impact: ReadonlyMap<string, DeleteImpact>;
  /** What has to happen before the hooks that go ahead of the members, or among them. */
  readonly deferrals: readonly Deferral[];
}

type Members = Pick<PlannedRun, "objects" | "prunes" | "manifests" | "sensitiveValues"> & {
  readonly draft: Draft;
};

/** As the API server makes a name: at most 58 characters of the prefix, and five that spell no word. */
const NAME_CHARACTERS = "bcdfghjklmnpqrstvwxz2456789";
const MAX_PREFIX = 58;

/** Decides whether hooks run, and asks the server about each that does. Throws its refusals. */
export async function dryRunHooks(
  hooks: ObservedHooks,
  members: Members,
  context: Observing,
): Promise<DryRunHooks> {
  const { request, options, record, policy, session, discovery, problems } = context;
  const { earlier, installs, live } = hooks;
  const picked = hooks.stated.filter((hook) => hook.picked);
  const stated = picked.map((hook) => ({
    ...hook,
    sensitive: secretsOf([hook.manifest, live.get(hook.key)], hook.masked),
  }));
  const forms = storedManifests(members, record?.stack.namespace ?? "", stated);
  const formOf = new Map(picked.map((hook, index) => [hook, forms[index]]));
  const differs = changeFinder([...earlier, ...hooks.formerMembers]);
  const hasChanged = (hook: StatedHook): boolean => {
    const form = formOf.get(hook);
    return Boolean(form && !hook.incomplete && differs(hook, form, live.get(hook.key)));
  };
  const started = isDue(hooks, members, hasChanged, context)
    ? await dryRunStarted(runnable(hooks, context), hooks, members, context)
    : [];

  const changes = hookChanges(started);
  const deleted = changes.flatMap((change) => deletedBy(change) ?? []);
  const serverSide = options.dryRun !== "client";
  const removals = new Problems();
  const [{ impact, kept }] = await Promise.all([
    findImpact(deleted, { client: session.client, discovery, stack: policy.stack, deleted }),
    serverSide && checkRemovals(changes, { ...context, problems: removals }),
  ]);
  const pastRemovals = new Map<string, Deferral | undefined>();
  for (const change of changes) {
    const refusal = removals.refusals.get(change.key);
    if (refusal) pastRemovals.set(change.key, await deferHook(change, refusal, members.draft, context));
  }
  // The later hooks follow every repair and every prune as it is.
  const deferrals = started
    .filter(({ event }) => TIMING[event] === "before" || TIMING[event] === "during")
    .flatMap(({ change }) => change.deferral ?? pastRemovals.get(change.key) ?? []);
  for (const { ref, source, live: old } of changes) {
    const names = (kept.get(old?.metadata.uid ?? "") ?? []).map((each) => describe(refOf(each)));
    const message = `the hook ${describe(ref)} cannot be deleted, because it owns ${listed(names)}`;
    if (names.length > 0) problems.add("input", [{ message, source }]);
  }
  if (
    serverSide &&
    record &&
    started.length > 0 &&
    !members.objects.some(isWrite) &&
    members.prunes.length === 0
  ) {
    const refusal = await whyUnwritable(record, members.objects, session.client);
    if (refusal) problems.add("server", [unwritable(record.stack, refusal)]);
  }

  problems.throwIfAny();

  const endsStack = request.after === "delete-record";
  const restated = new Set(picked.filter(({ incomplete }) => !incomplete).map(({ key }) => key));
  const inInput = new Set(hooks.stated.map(({ key }) => key));
  const isWhole = request.hooks && !options.selector && options.prune !== false;
  const isCarried = ({ object }: StoredManifest): boolean =>
    !restated.has(keyOf(hookRef(object))) && (!isWhole || inInput.has(keyOf(hookRef(object))));
  const stored = endsStack
    ? earlier
    : [...forms.filter((_, index) => !picked[index]?.incomplete), ...earlier.filter(isCarried)];

  const before = record?.index.hooks;
  const objects = uniqueBy([...hooks.objects, ...changes.map(({ ref }) => ref)], keyOf);
  const owed = request.hooks?.on === "deploy" ? [...installs] : (before?.installing ?? []);
  const stillOwed = owed.filter((key) => request.hooks?.on !== "deploy" || !restated.has(key));
  const deleting =
    request.hooks?.on === "delete" ? Math.max(hooks.members, before?.deleting ?? 0) : undefined;
  const during = compact({ objects, installing: owed.length > 0 ? owed : undefined, deleting });
  const after = compact({ objects, installing: stillOwed.length > 0 ? stillOwed : undefined });
  const manifestsOf = (list: readonly StoredManifest[]): Json => list.map(({ object }) => object);
  const outdated =
    !equal(manifestsOf(stored), manifestsOf(earlier)) || !equal(after.installing, before?.installing);
  return { started, stored, during, after, outdated, impact, deferrals };
}

/** Hooks run when a member or one of them has changed, or the last run did not succeed. */
function isDue(
  { candidates, live }: ObservedHooks,
  { objects, prunes }: Members,
  hasChanged: (hook: StatedHook) => boolean,
  context: Observing,
): boolean {
  const { request, record } = context;
  if (
    request.hooks?.on === "delete" ||
    objects.some(isWrite) ||
    prunes.some((prune) => !isOldHookObject(prune, context))
  )
    return true;
  const hooks = candidates
    .filter(({ event, stated }) => stated.picked && event !== "sync-fail")
    .map(({ stated }) => stated);
  if (hooks.length === 0) return false;
  // Without a record, only a hook's own object can show what the last run did.
  if (!record)
    return (
      context.input.desired.length === 0 ||
      hooks.some(({ key, manifest }) => {
        const object = live.get(key);
        return (
          object &&
          ((completionOf(object, healthOf(object)).state !== "ready" && runsToCompletion(object)) ||
            unmatched(withoutNulls(manifest), object).length > 0)
        );
      })
    );
  const { index } = record;
  // An undo puts the earlier manifests back, and leaves the hooks' objects as the failed run made them.
  const wasUndone = index.undone && index.revisions.at(-1)?.outcome === "failed";
  if (index.unfinished || standingFailure(index) || wasUndone) return true;
  return (
    request.hooks?.on === "deploy" &&
    hooks.some((hook) => hasChanged(hook) || index.hooks?.installing?.includes(hook.key))
  );
}

/** The candidates that can run. What stops another is a problem, unless the user has chosen it. */
function runnable(
  { candidates, live }: ObservedHooks,
  { request, input, session, problems }: Observing,
): HookAtEvent[] {
  const left = unique(
    candidates.filter(({ stated }) => !stated.picked).map(({ stated }) => describe(stated.ref)),
  );
  if (left.length > 0) session.warn(`hooks that -l does not pick do not run: ${listed(left)}`);
  const members = new Map([...input.desired, ...input.unselected].map((each) => [each.key, each]));
  const hint = request.hooks?.on === "deploy" ? "" : " To go on without hooks: --no-hooks";
  const refused = new Map<StatedHook, Problem>();
  const able = candidates.filter(({ stated }) => {
    const { key, ref, source, resource, manifest, picked, incomplete } = stated;
    const [old, member] = [live.get(key), members.get(key)];
    const refuse = (why: string): false => {
      refused.set(stated, { message: `the hook ${describe(ref)} cannot run: ${why}${hint}`, source });
      return false;
    };
    if (!picked) return false;
    if (incomplete && old && !runsToCompletion(old)) {
      session.warn(`the hook ${describe(ref)} is left as it is: history does not hold its secret values`);
      return false;
    }
    if (incomplete) return refuse("history holds secret values only from the stack's own namespace.");
    if (typeof resource === "string") return refuse(resource);
    if (member)
      return refuse(`a member of that name is defined at ${place(member.source)}. Rename one of them.`);
    const marker = old && runsToCompletion(old) && !keepMarker(manifest) && keepMarker(old);
    return marker ? refuse(`its last object is marked with ${marker}. Remove the marker.`) : true;
  });
  problems.add("input", [...refused.values()]);
  return able;
}

/** The name is chosen here and not by the server, so that the record can list the object before it exists. */
function generatedName(prefix: string): string {
  const suffix = Array.from({ length: 5 }, () => NAME_CHARACTERS[randomInt(NAME_CHARACTERS.length)]);
  return prefix.slice(0, MAX_PREFIX) + suffix.join("");
}

async function dryRunStarted(
  starting: readonly HookAtEvent[],
  { live }: ObservedHooks,
  { objects, draft }: Members,
  context: Observing,
): Promise<PlannedHook[]> {
  const { request, record, policy } = context;
  const asked = starting.flatMap((each) => {
    const { resource, source, masked, ignored, manifest: stated } = each.stated;
    if (typeof resource === "string") return [];
    const manifest = stated.metadata.name
      ? stated
      : withMetadata(stated, { name: generatedName(each.stated.ref.name) });
    const [ref, key] = [refOf(manifest), keyOf(refOf(manifest))];
    const old = live.get(key);
    const goesFirst = old && (replacesLive(each.stated, old) || old.metadata.deletionTimestamp);
    const observed: Observed = {
      ...withLive({ key, ref, resource, source, manifest, masked, ignored }, old),
      ...(goesFirst && { live: undefined, terminating: old }),
      adopting: false,
    };
    return { each, observed, old };
  });
  const { planned: answers, refusals } = await dryRunAll(
    asked.map(({ observed }) => observed),
    {
      ...context,
      // A hook that is not replaced is applied, as Helm and Argo CD do.
      policy: { ...policy, mode: "merge" },
      entries: new Map(),
      record: undefined,
      existingNamespace: record?.secret ? record.stack.namespace : "default",
      alongside: objects.filter(isWrite),
      onAsking: () => {},
    },
  );
  // Hooks for different events may share a name, so an answer is known by its manifest.
  const answerTo = new Map(answers.map((answer) => [answer.manifest, answer]));
  const deferrals = await mapPool(asked, context.session.width, async ({ observed }) => {
    const refusal = refusals.get(observed.key);
    return refusal && isBackendDown(refusal)
      ? deferHook(observed, refusal, draft, context, answerTo.has(observed.manifest))
      : undefined;
  });
  const refused = asked.flatMap(({ observed: about }) => {
    const refusal = refusals.get(about.key);
    return refusal && !isBackendDown(refusal) && !answerTo.has(about.manifest) ? { about, refusal } : [];
  });
  context.problems.add("server", refusalProblems(refused));
  context.problems.throwIfAny();
  return asked.map(({ each, observed, old }, index) => {
    const answer = answerTo.get(observed.manifest);
    const written =
      answer && isWrite(answer) ? answer : creation(observed, applyConfiguration(observed, policy));
    const change = { ...written, deferral: deferrals[index] };
    return plannedHook(each, index, change, old, request.after === "delete-record");
  });
}
