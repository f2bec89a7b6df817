import type { Problem } from "../errors.js";
import { DEPENDS_ON, WAVE } from "../objects/marks.js";
import { describe, type KubeObject, keyOf, type Ref, refOf, type Source } from "../objects/object.js";
import { isContainer } from "../rules/kinds.js";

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

function stated({ manifest }: Node, complain: (message: string) => void): Wave {
  const [waveText, dependsText] = [WAVE, DEPENDS_ON].map((key) =>
    manifest.metadata.annotations?.[key]?.trim(),
  );
  const dependsOn = (dependsText ? dependsText.split(",") : []).flatMap((text) => {
    const [, group = "", namespace = "", kind, name] =
      /^([^/]*)\/(?:namespaces\/([^/]+)\/)?([^/]+)\/([^/]+)$/.exec(text.trim()) ?? [];
    if (kind && name) return { group, kind, namespace, name };
    complain(
      `${DEPENDS_ON} holds "${text.trim()}". Write GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME.`,
    );
    return [];
  });
  if (waveText && /^[-+]?\d{1,9}$/.test(waveText)) return { wave: Number(waveText), depth: 0, dependsOn };
  if (waveText) complain(`${WAVE} must be a whole number, not "${waveText}"`);
  return { wave: isContainer(manifest) && dependsOn.length === 0 ? FIRST_WAVE : 0, depth: 0, dependsOn };
}

export function wavesOf(nodes: readonly Node[]): Waves {
  const problems: Problem[] = [];
  const complainOf = (node: Node) => (message: string) =>
    void problems.push({ message: `${describe(refOf(node.manifest))}: ${message}`, source: node.source });
  const byKey = new Map(nodes.map((node) => [node.key, stated(node, complainOf(node))]));
  const inside = (key: string): Ref[] =>
    (byKey.get(key)?.dependsOn ?? []).filter((ref) => byKey.has(keyOf(ref)));

  // Peels off objects whose dependencies are all placed. What remains is in a cycle, or behind one.
  const open = new Map(nodes.map(({ key }) => [key, new Set(inside(key).map(keyOf))]));
  const dependents = new Map<string, Node[]>();
  for (const node of nodes) {
    for (const key of open.get(node.key) ?? [])
      dependents
        .set(key, dependents.get(key) ?? [])
        .get(key)
        ?.push(node);
  }
  const placed = nodes.filter(({ key }) => open.get(key)?.size === 0);
  for (const node of placed) {
    const { wave, depth } = byKey.get(node.key) ?? PLAIN;
    for (const dependent of dependents.get(node.key) ?? []) {
      const position = byKey.get(dependent.key) ?? PLAIN;
      if (position.wave === wave)
        byKey.set(dependent.key, { ...position, depth: Math.max(position.depth, depth + 1) });
      if (position.wave < wave) {
        const other = describe(refOf(node.manifest));
        complainOf(dependent)(
          `it is in wave ${position.wave} but depends on ${other} in wave ${wave}, which is a cycle`,
        );
      }
      const waiting = open.get(dependent.key);
      if (waiting?.delete(node.key) && waiting.size === 0) placed.push(dependent);
    }
  }

  const stuck = nodes.find(({ key }) => open.get(key)?.size);
  if (stuck) {
    const next = (ref: Ref): Ref | undefined =>
      inside(keyOf(ref)).find((each) => open.get(keyOf(ref))?.has(keyOf(each)));
    complainOf(stuck)(
      `${DEPENDS_ON} forms a cycle: ${cycleFrom(refOf(stuck.manifest), next).map(describe).join(" → ")}`,
    );
  }
  return { byKey, problems };
}

function cycleFrom(start: Ref, next: (ref: Ref) => Ref | undefined): Ref[] {
  const trail = new Map<string, Ref>();
  let ref = start;
  while (!trail.has(keyOf(ref))) {
    trail.set(keyOf(ref), ref);
    ref = next(ref) ?? start;
  }
  return [...[...trail.values()].slice([...trail.keys()].indexOf(keyOf(ref))), ref];
}
