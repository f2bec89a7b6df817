import { groupBy, unique } from "../collections.js";
import { dig, entries, equal, own } from "../objects/json.js";
import { keyOf } from "../objects/object.js";
import { isContainer, isCustomGroup } from "../rules/kinds.js";
import { backendsOf, gatesOf, providedBy } from "../rules/prerequisites.js";
import { isGate, RANK, rankOf } from "../rules/stages.js";
import { FIRST_WAVE, type Layer, layersOf, PLAIN } from "./layers.js";
import { type DropStep, isWrite, type WantedStep, type WriteStep } from "./step.js";

/** Writes that run side by side. */
export interface Stage {
  readonly steps: readonly WriteStep[];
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

export function writeStages(steps: readonly WantedStep[], layers: ReadonlyMap<string, Layer>): Stage[] {
  const writes = steps.filter(isWrite);
  if (writes.length === 0) return [];
  const byKey = new Map(steps.map((step) => [step.wanted.key, step]));
  const layerOf = ({ wanted }: WantedStep): Layer => layers.get(wanted.key) ?? PLAIN;
  const gatesFor = gatekeepers(steps);
  const rank = (step: WantedStep): number =>
    gatesFor(step).length > 0 ? RANK.admitted : rankOf(step.wanted.manifest);

  // What an unverified object waits for goes first, so that it is judged before anything else is written.
  // A webhook is the exception, as its own workload has to run by then.
  const early = new Set(
    writes
      .filter(({ unverified }) => unverified)
      .flatMap((step) =>
        (step.needs ?? []).filter(
          (key) => rank(step) < RANK.gates || rank(byKey.get(key) ?? step) < RANK.gates,
        ),
      ),
  );
  const stages = inOrder(writes, (step) => {
    const { wave, depth } = layerOf(step);
    return [wave, depth, rank(step) === RANK.containers || early.has(step.wanted.key) ? 0 : 1, rank(step)];
  });

  const waves = inOrder(steps, (step) => [layerOf(step).wave]).filter(
    ([first]) => layerOf(first).wave !== FIRST_WAVE,
  );
  return stages.map((stage) => {
    const passed = waves.findIndex(([first]) => layerOf(first).wave >= layerOf(stage[0]).wave);
    const gates = unique(stage.flatMap(gatesFor)).map((gate) => [gate, ...workloadsBehind(gate, steps)]);
    const awaited = [
      ...waves.splice(0, Math.max(0, passed)),
      ...gates.filter((group) => group.some(isWrite)),
    ].flat();
    const dependencies = stage.flatMap((step) => layerOf(step).dependsOn.map(keyOf));
    return { steps: stage, awaits: unique([...awaited.map(({ wanted }) => wanted.key), ...dependencies]) };
  });
}

/** Returns the stack's own webhooks and APIServices that stand before a custom resource. */
function gatekeepers(steps: readonly WantedStep[]): (step: WantedStep) => WantedStep[] {
  const offers = steps
    .filter(({ wanted }) => isGate(wanted.manifest))
    .flatMap((step) => providedBy(step.wanted.manifest).map((token) => ({ token, step })));
  const byToken = groupBy(offers, ({ token }) => token);
  return ({ wanted: { resource } }) => {
    if (byToken.size === 0) return [];
    const tokens = gatesOf(resource).filter(
      (token) => isCustomGroup(resource.group) || token.startsWith("group:"),
    );
    return tokens.flatMap((token) => byToken.get(token) ?? []).map(({ step }) => step);
  };
}

function workloadsBehind(gate: WantedStep, steps: readonly WantedStep[]): WantedStep[] {
  return backendsOf(gate.wanted.manifest).flatMap((backend) => {
    const key = keyOf({ group: "", kind: "Service", ...backend });
    const selector = entries(
      dig(steps.find(({ wanted }) => wanted.key === key)?.wanted.manifest, "spec", "selector"),
    );
    if (selector.length === 0) return [];
    return steps.filter(({ wanted: { ref, manifest } }) => {
      const labels = dig(manifest, "spec", "template", "metadata", "labels");
      const selected = selector.every(([name, value]) => equal(own(labels, name), value));
      return selected && ref.group === "apps" && ref.namespace === backend.namespace;
    });
  });
}

/**
 * The reverse of the writes. Every custom resource goes early, while the operator that its
 * finalizer waits for still runs.
 */
export function dropStages(drops: readonly DropStep[]): DropStep[][] {
  const { byKey } = layersOf(drops.map(({ key, live }) => ({ key, manifest: live })));
  return inOrder(drops, ({ key, live, resource, action }) => {
    const { wave, depth } = byKey.get(key) ?? PLAIN;
    const rank = isCustomGroup(resource.group) && !isContainer(live) ? RANK.admitted : rankOf(live);
    return action === "untrack" ? [0] : [1, Number(rank === RANK.containers), -wave, -depth, -rank];
  });
}
