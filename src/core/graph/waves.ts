import type { Problem } from "../errors.js";
import { DEPENDS_ON, WAVE } from "../objects/marks.js";
import { describe, type KubeObject, type Ref, refOf, type Source } from "../objects/object.js";
import { isContainer } from "../rules/kinds.js";
import { dependenciesOf } from "../rules/relations.js";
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
