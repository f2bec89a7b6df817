import { groupBy, unique } from "../collections.js";
import type { Problem } from "../errors.js";
import { dig, entries, own } from "../objects/json.js";
import { DEPENDS_ON, WAVE } from "../objects/marks.js";
import { describe, type KubeObject, keyOf, type Ref, refOf, type Source } from "../objects/object.js";
import { isWrite, type PlannedObject, type PlannedPrune, type PlannedWrite } from "../plan/change.js";
import { isContainer, isCustomGroup } from "../rules/kinds.js";
import { dependenciesOf } from "../rules/relations.js";
import { RANK, rankOf } from "../rules/stages.js";
import { Graph } from "./graph.js";

/** Where the annotations put an object: by wave, and within one after what it depends on. */
export interface Wave {
  readonly wave: number;
  readonly depth: number;
  readonly dependsOn: readonly Ref[];
}

export interface Waves {
  readonly byKey: ReadonlyMap<string, Wave>;
  readonly problems: readonly Problem[];
}

interface Node {
  readonly key: string;
  readonly manifest: KubeObject;
  readonly source?: Source;
}

/** Before every wave, since nothing that needs a Namespace or a CRD could come first. */
export const FIRST_WAVE = Number.MIN_SAFE_INTEGER;
export const PLAIN: Wave = { wave: 0, depth: 0, dependsOn: [] };

function stated(manifest: KubeObject, complain: (message: string) => void): Wave {
  const text = manifest.metadata.annotations?.[WAVE]?.trim();
  const dependsOn = dependenciesOf(manifest, (text) =>
    complain(`${DEPENDS_ON} holds "${text}". Write GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME.`),
  );
  if (text && /^[-+]?\d{1,9}$/.test(text)) return { wave: Number(text), depth: 0, dependsOn };
  if (text) complain(`${WAVE} must be a whole number, not "${text}"`);
  return { wave: isContainer(manifest) && dependsOn.length === 0 ? FIRST_WAVE : 0, depth: 0, dependsOn };
}

export function wavesOf(nodes: readonly Node[]): Waves {
  const problems: Problem[] = [];
  const nameOf = (node: Node): string => describe(refOf(node.manifest));
  const complain = (node: Node, message: string): void =>
    void problems.push({ message: `${nameOf(node)}: ${message}`, source: node.source });
  const byKey = new Map(
    nodes.map((node) => [node.key, stated(node.manifest, (text) => complain(node, text))]),
  );
  const graph = new Graph(nodes);
  const placed = new Set(graph.order("depends-on"));
  for (const node of placed) {
    for (const target of graph.targets(node, "depends-on")) {
      const [own = PLAIN, { wave, depth } = PLAIN] = [byKey.get(node.key), byKey.get(target.key)];
      if (own.wave === wave) byKey.set(node.key, { ...own, depth: Math.max(own.depth, depth + 1) });
      if (own.wave < wave)
        complain(
          node,
          `it is in wave ${own.wave} but depends on ${nameOf(target)} in wave ${wave}, which is a cycle`,
        );
    }
  }

  const isStuck = (node: Node): boolean => !placed.has(node);
  const trail = new Set(nodes.filter(isStuck).slice(0, 1));
  for (const node of trail) {
    const next = graph.targets(node, "depends-on").find(isStuck) ?? node;
    if (trail.has(next)) {
      const path = [...trail, next];
      const cycle = path.slice(path.indexOf(next)).map(nameOf);
      complain(path[0] ?? next, `${DEPENDS_ON} forms a cycle: ${cycle.join(" → ")}`);
    }
    trail.add(next);
  }
  return { byKey, problems };
}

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
