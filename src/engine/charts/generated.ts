// Gives a chart's objects the generated values that the cluster already has. The decisions are in core/generated.

import { groupBy, unique } from "../../core/collections.js";
import { inputError, orNothing } from "../../core/errors.js";
import { ruleMatcher } from "../../core/fields/field-rules.js";
import { keepGenerated, type Settled } from "../../core/generated/keep.js";
import { unmatched } from "../../core/generated/places.js";
import { earlierName, nextRender, withValuesOf } from "../../core/generated/renders.js";
import type { Finding } from "../../core/generated/report.js";
import { type Rendered, regenerateError, toRegenerate } from "../../core/generated/values.js";
import { hookRef, isHook, unsyncedHook } from "../../core/hooks/stated.js";
import { equal, type Json } from "../../core/objects/json.js";
import { lifecycleHookOf } from "../../core/objects/lifecycle-hooks.js";
import { normalize } from "../../core/objects/normalize.js";
import {
  type Chart,
  chartsOf,
  describe,
  type KubeObject,
  keyOf,
  type Manifest,
  RENDERED,
  type Ref,
  type Resource,
} from "../../core/objects/object.js";
import { secretsMatch, secretsOf } from "../../core/objects/secrecy.js";
import { matches, parseSelector } from "../../core/objects/selector.js";
import { isChartCrd } from "../../core/plan/chart-crds.js";
import type { PlanOptions } from "../../core/plan/options.js";
import { manifestsByKey } from "../../core/record/content.js";
import { type Entry, isDigestOf, statedDigest } from "../../core/record/fingerprint.js";
import type { StackRecord, StoredManifest } from "../../core/record/record.js";
import { runsToCompletion } from "../../core/rules/hooks.js";
import { expires } from "../../core/rules/kinds.js";
import { latestContent } from "../../inventory/history.js";
import type { StackState } from "../observe/read-stack.js";
import type { Session } from "../session.js";

export interface Setting extends StackState {
  readonly session: Session;
  readonly options: PlanOptions;
  /** Where manifests without a namespace go. */
  readonly namespace: string;
}

export interface Generated {
  readonly manifests: readonly Manifest[];
  readonly findings: readonly Finding[];
}

/** One manifest that a chart rendered. */
interface Item {
  readonly manifest: Manifest;
  readonly chart: Chart;
  readonly index: number;
  readonly object: KubeObject;
  readonly ref: Ref;
  readonly resource: Resource | undefined;
  /** The selector picks it. */
  readonly picked: boolean;
}

/** The item beside the cluster. Its `ref` is the live object's, whose name may be a generated one. */
interface LiveItem extends Item, Rendered {
  readonly entry: Entry | undefined;
  /** Its name is generated, and no member fits it yet. The renders so far may have agreed by chance. */
  readonly mayBeMember: boolean;
}

/** Moves `stringData` into `data`. What cannot be normalised is reported with the rest of the input. */
function comparable(object: KubeObject | undefined): KubeObject | undefined {
  return object && orNothing(() => normalize(object, { subresources: [] }, object.metadata.namespace ?? ""));
}

function itemsOf(manifests: readonly Manifest[], { discovery, namespace, options }: Setting): Item[] {
  const selector = parseSelector(options.selector ?? "");
  return manifests.flatMap((manifest): Item | [] => {
    const rendered = manifest[RENDERED];
    // What is in `crds/` is no template. Neither it nor a hook that never runs has to match the cluster.
    const isLeftOut = isChartCrd(manifest) || (unsyncedHook(manifest) && !isHook(manifest));
    const object = rendered && !isLeftOut && comparable(manifest.object);
    if (!rendered || !object) return [];
    const stated = hookRef(object);
    const resource = discovery.exact(object.apiVersion, object.kind) ?? discovery.preferred(stated);
    const ref = { ...stated, namespace: resource?.namespaced === false ? "" : stated.namespace || namespace };
    return {
      manifest,
      ...rendered,
      object,
      ref,
      resource,
      picked: matches(selector, object.metadata.labels),
    };
  });
}

async function observe(
  items: readonly Item[],
  stated: ReadonlySet<string>,
  setting: Setting,
): Promise<LiveItem[]> {
  const { record, reader, session, options } = setting;
  const entries = new Map(record?.index.members.map((entry) => [keyOf(entry), entry]));
  const hooks = (record?.index.hooks && (await lastContent(record, session))?.hooks) || [];
  const hookRefs = hooks.map(({ object }) => hookRef(object));
  let unmatchedMembers: readonly Ref[] = [...entries.values(), ...hookRefs].filter(
    (entry) => !stated.has(keyOf(entry)),
  );
  const named = items.map((item) => {
    const renders = item.chart.renders.flatMap((render) => comparable(render[item.index]) ?? []);
    const isAsRendered = renders[0]?.metadata.name === item.ref.name;
    const names = isAsRendered ? renders.map(({ metadata }) => metadata.name) : [];
    const earlier = entries.has(keyOf(item.ref)) ? undefined : earlierName(item.ref, names, unmatchedMembers);
    if (earlier) unmatchedMembers = unmatchedMembers.filter((each) => each !== earlier);
    const ref = { ...item.ref, name: (earlier ?? item.ref).name };
    const mayBeMember =
      !earlier && new Set(names).size > 1 && unmatchedMembers.some(({ kind }) => kind === ref.kind);
    return { ...item, ref, renders, mayBeMember, entry: entries.get(keyOf(ref)) };
  });
  const found = await reader.find(named.flatMap(({ ref, resource }) => (resource ? { ref, resource } : [])));
  // A Job that has run and expired would run again if it got new values, so it keeps those that it ran with.
  const hasExpired = ({ object, ref, entry }: (typeof named)[number]): boolean =>
    expires(object) && entry?.seen !== undefined && !found.has(keyOf(ref));
  const last = manifestsByKey(
    record && named.some(hasExpired) ? await lastContent(record, session) : undefined,
  );
  const failed =
    record?.index.unfinished !== undefined || record?.index.revisions.at(-1)?.outcome === "failed";
  const masked = ruleMatcher(options.mask);
  return named.flatMap((item) => {
    const stored = last.get(keyOf(item.ref));
    const ranWith = stored?.redacted ? undefined : stored?.object;
    const existing = item.object.metadata.name ? found.get(keyOf(item.ref)) : undefined;
    const answer = hasExpired(item) ? ranWith : (lastStated(item, hooks, existing) ?? existing);
    const live = answer instanceof Error ? undefined : answer;
    const behind = failed && item.entry !== undefined && item.entry.seen?.rules === undefined;
    return live || item.picked ? { ...item, live, behind, masked: masked(item.ref, item.resource) } : [];
  });
}

const contents = new WeakMap<StackRecord, ReturnType<typeof latestContent>>();

function lastContent(record: StackRecord, { client }: Session): ReturnType<typeof latestContent> {
  const content = contents.get(record) ?? latestContent(client, record);
  contents.set(record, content);
  return content;
}

/** A hook's object may be gone, or be another event's. New values would make the hook a changed one, and run it. */
function lastStated(
  { object, ref }: Item,
  hooks: readonly StoredManifest[],
  live: unknown,
): KubeObject | undefined {
  if (live && !runsToCompletion(object)) return undefined;
  const events = lifecycleHookOf(object)?.events;
  return hooks.find(
    (each) =>
      !each.withheld &&
      keyOf(hookRef(each.object)) === keyOf(ref) &&
      equal(lifecycleHookOf(each.object)?.events, events),
  )?.object;
}

/** The values that would be written over others. The record knows a manifest that the server only spells otherwise. */
function overwritten({ live, entry, resource, ref, masked }: LiveItem, object: KubeObject): Json[] {
  if (!live || !resource) return [];
  const stated = normalize(object, resource, ref.namespace);
  const secrets = secretsOf([stated, live], masked);
  const isKnown =
    isDigestOf(entry?.seen?.manifest, statedDigest(stated, secrets), live) &&
    secretsMatch(stated, live, secrets);
  return isKnown ? [] : unmatched({ ...stated, apiVersion: undefined, kind: undefined }, live);
}

interface Outcome {
  readonly settled: readonly (LiveItem & Settled)[];
  readonly sensitiveValues: readonly string[];
}

async function settle(
  chart: Chart,
  items: readonly Item[],
  stated: ReadonlySet<string>,
  renew: ReadonlySet<Manifest>,
  setting: Setting,
): Promise<Outcome> {
  for (;;) {
    const renders = chart.renders.length;
    const observed = (await observe(items, stated, setting)).map((each) => ({
      ...each,
      regenerate: renew.has(each.manifest),
    }));
    const { objects, sensitiveValues, uncertain } = keepGenerated(
      observed,
      renders > 1 ? await chart.values() : [],
    );
    const settled = observed.map((each, k) => ({ ...each, verdicts: [], ...objects[k] }));
    const next = nextRender({
      renders,
      overwriting: settled.flatMap((each) => overwritten(each, each.object)),
      generating: settled.some(({ live, regenerate }) => !live || regenerate),
      uncertain: uncertain || settled.some(({ mayBeMember }) => mayBeMember),
    });
    if (!next) return { settled, sensitiveValues };
    await chart.renderAgain(next === "later");
  }
}

export async function withGeneratedValues(
  manifests: readonly Manifest[],
  setting: Setting,
): Promise<Generated> {
  const items = itemsOf(manifests, setting);
  const { regenerate = [] } = setting.options;
  const home = (object: KubeObject): Ref[] =>
    [object.metadata.namespace || setting.namespace, ""].map((namespace) => ({
      ...hookRef(object),
      namespace,
    }));
  const stated = new Set(manifests.flatMap(({ object }) => home(object)).map(keyOf));
  const selected = items.filter(({ picked }) => picked);
  const asked = new Map(regenerate.map((text) => [toRegenerate(text, selected).manifest, text]));
  const outcomes = await Promise.all(
    [...groupBy(items, ({ chart }) => chart)].map(([chart, own]) =>
      settle(chart, own, stated, new Set(asked.keys()), setting),
    ),
  );

  const replaced = new Map<Manifest, Manifest>();
  const findings: Finding[] = [];
  for (const { settled, sensitiveValues: generated } of outcomes) {
    const given = new Set(settled.map(({ manifest }) => manifest.sensitiveValues ?? []));
    const sensitiveValues = [...[...given].flat(), ...generated];
    const renews = settled.some(
      ({ picked, verdicts }) => picked && verdicts.some(({ decision }) => decision === "anew"),
    );
    for (const { manifest, object, verdicts, ref, picked } of settled) {
      const text = asked.get(manifest);
      if (text !== undefined && !verdicts.some(({ decision }) => decision === "anew"))
        throw regenerateError(
          text,
          "finds no generated value in that object. A value that the chart looks up is made anew once it is removed from the cluster.",
        );
      if (verdicts.length === 0) continue;
      if (!picked && renews && verdicts.some(({ follows }) => follows))
        throw inputError(
          `${describe(ref)} shares generated values with an object that gets new ones, but -l leaves it out. Run without -l.`,
        );
      replaced.set(manifest, { ...manifest, object, sensitiveValues });
      findings.push({
        ref: { ...ref, name: object.metadata.name },
        source: manifest.source,
        object,
        verdicts,
        picked,
      });
    }
  }
  return { manifests: manifests.map((each) => replaced.get(each) ?? each), findings };
}

/** The manifests with the values of a new render. Those of the first may be in the cluster by now. */
export async function renderedAnew(manifests: readonly Manifest[]): Promise<Manifest[]> {
  const charts = unique(chartsOf(manifests));
  const renewed = new Map(
    await Promise.all(charts.map(async (chart) => [chart, await chart.anew()] as const)),
  );
  return manifests.map((manifest) => {
    const { chart: old, index = 0 } = manifest[RENDERED] ?? {};
    const [chart, first] = [old && renewed.get(old), old?.renders[0]?.[index]];
    if (!chart || !first) return manifest;
    const object = withValuesOf(chart.renders[0]?.[index], first, manifest.object);
    return { ...manifest, object, [RENDERED]: { chart, index } };
  });
}
