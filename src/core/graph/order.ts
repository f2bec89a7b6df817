import { groupBy, unique } from "../collections.js";
import { dig, entries, own } from "../objects/json.js";
import { keyOf } from "../objects/object.js";
import { isWrite, type PlannedObject, type PlannedPrune, type PlannedWrite } from "../plan/change.js";
import { isContainer, isCustomGroup } from "../rules/kinds.js";
import { RANK, rankOf } from "../rules/stages.js";
import { Graph } from "./graph.js";
import { FIRST_WAVE, PLAIN, type Wave, wavesOf } from "./waves.js";

/** Writes that run side by side. */
export interface Stage {
  readonly changes: readonly PlannedWrite[];
  /** The keys of the objects that must be ready first. */
  readonly awaits: readonly string[];
}

function inOrder<T>(items: readonly T[], position: (item: T) => readonly number[]): [T, ...T[]][] {
  const groups = [...groupBy(items, (item) => position(item).join()).values()];
  return groups.sort(([a], [b]) => {
    const [left, right] = [position(a), position(b)];
    return left.map((value, index) => Math.sign(value - (right[index] ?? 0))).find(Boolean) ?? 0;
  });
}

export function writeStages(
  objects: readonly PlannedObject[],
  waveByKey: ReadonlyMap<string, Wave>,
): Stage[] {
  const writes = objects.filter(isWrite);
  if (writes.length === 0) return [];
  const byKey = new Map(objects.map((change) => [change.key, change]));
  const waveOf = ({ key }: PlannedObject): Wave => waveByKey.get(key) ?? PLAIN;
  const graph = new Graph(objects);
  const admissionFor = (change: PlannedObject): PlannedObject[] =>
    graph.targets(change, ...(isCustomGroup(change.ref.group) ? ["admission" as const] : []), "api-service");
  const rank = (change: PlannedObject): number =>
    admissionFor(change).length > 0 ? RANK.admitted : rankOf(change.manifest);

  // What an unverified object waits for goes first, so that it is judged before anything else is written.
  // A webhook is the exception, as its own workload has to run by then.
  const early = new Set(
    writes
      .filter(({ verification }) => verification.by === "later")
      .flatMap((change) =>
        (change.needs ?? []).filter(
          (key) => rank(change) < RANK.admission || rank(byKey.get(key) ?? change) < RANK.admission,
        ),
      ),
  );
  const stages = inOrder(writes, (change) => {
    const { wave, depth } = waveOf(change);
    return [wave, depth, rank(change) === RANK.containers || early.has(change.key) ? 0 : 1, rank(change)];
  });

  const waves = inOrder(objects, (change) => [waveOf(change).wave]).filter(
    ([first]) => waveOf(first).wave !== FIRST_WAVE,
  );
  return stages.map((stage) => {
    const passed = waves.findIndex(([first]) => waveOf(first).wave >= waveOf(stage[0]).wave);
    const admission = unique(stage.flatMap(admissionFor)).map((admitter) => [
      admitter,
      ...workloadsBehind(admitter, graph),
    ]);
    const awaited = [
      ...waves.splice(0, Math.max(0, passed)),
      ...admission.filter((group) => group.some(isWrite)),
    ].flat();
    const dependencies = stage.flatMap((change) => waveOf(change).dependsOn.map(keyOf));
    return { changes: stage, awaits: unique([...awaited.map(({ key }) => key), ...dependencies]) };
  });
}

function workloadsBehind(admitter: PlannedObject, graph: Graph<PlannedObject>): PlannedObject[] {
  return graph.targets(admitter, "reference").flatMap((service) =>
    graph.targets(service, "selector").filter(({ ref, manifest }) => {
      const labels = dig(manifest, "spec", "template", "metadata", "labels");
      const selector = entries(dig(service.manifest, "spec", "selector"));
      return ref.group === "apps" && selector.every(([name, value]) => own(labels, name) === value);
    }),
  );
}

/**
 * The reverse of the writes, and each object after those that name it. Every custom resource goes early,
 * while the operator that its finalizer waits for still runs.
 */
export function pruneStages(prunes: readonly PlannedPrune[]): PlannedPrune[][] {
  const { byKey } = wavesOf(prunes.map(({ key, live }) => ({ key, manifest: live })));
  const stages = inOrder(prunes, ({ key, live, resource, action }) => {
    const { wave, depth } = byKey.get(key) ?? PLAIN;
    const rank = isCustomGroup(resource.group) && !isContainer(live) ? RANK.admitted : rankOf(live);
    return action === "untrack" ? [0] : [1, Number(rank === RANK.containers), -wave, -depth, -rank];
  });
  // A target that would not go after its user moves to just behind it, and so stays ahead of the next stage.
  const stageOf = new Map(
    stages.flatMap((stage, index) => stage.map(({ live }) => [live, index * prunes.length] as const)),
  );
  const isOrdered = ({ action, live }: PlannedPrune): boolean => action === "delete" && !isContainer(live);
  const graph = new Graph(prunes.filter(isOrdered).map(({ live }) => live));
  for (const user of graph.order("reference").reverse()) {
    for (const target of graph.targets(user, "reference"))
      stageOf.set(target, Math.max(stageOf.get(target) ?? 0, (stageOf.get(user) ?? 0) + 1));
  }
  return inOrder(stages.flat(), ({ live }) => [stageOf.get(live) ?? 0]);
}
