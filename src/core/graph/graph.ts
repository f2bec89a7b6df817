import { groupBy } from "../collections.js";
import type { KubeObject, OwnerReference, Resource } from "../objects/object.js";
import { type EdgeKind, RELATIONS } from "../rules/relations.js";

type Stated = { readonly manifest: KubeObject; readonly resource?: Resource };
export type Node = KubeObject | Stated;

/** The edges along which a delete spreads. */
export const CASCADE_EDGES: readonly EdgeKind[] = ["namespace", "crd", "owner", "service"];

const isObject = (node: Node): node is KubeObject => "apiVersion" in node;
const stated = (node: Node): Stated => (isObject(node) ? { manifest: node } : node);

/** The relations between some objects. A kind of edge is indexed when it is first asked about. */
export class Graph<T extends Node> {
  readonly #nodes: readonly T[];
  readonly #indexes = new Map<string, Map<string, { node: T }[]>>();

  constructor(nodes: readonly T[]) {
    this.#nodes = nodes;
  }

  #matching(node: Node, kind: EdgeKind, side: "from" | "to"): T[] {
    if (this.#nodes.length === 0 || this.#indexes.get(kind + side)?.size === 0) return [];
    const relation = RELATIONS[kind];
    const keysOf = (each: Node, end: "from" | "to") =>
      relation[end](stated(each).manifest, stated(each).resource);
    return keysOf(node, side === "to" ? "from" : "to").flatMap((key) => {
      const index =
        this.#indexes.get(kind + side) ??
        groupBy(
          this.#nodes.flatMap((node) => keysOf(node, side).map((key) => ({ key, node }))),
          ({ key }) => key,
        );
      this.#indexes.set(kind + side, index);
      return (index.get(key) ?? []).map(({ node }) => node);
    });
  }

  targets(from: Node, ...kinds: readonly EdgeKind[]): T[] {
    return kinds.flatMap((kind) => this.#matching(from, kind, "to"));
  }

  usersOf(to: Node, ...kinds: readonly EdgeKind[]): T[] {
    return kinds.flatMap((kind) => this.#matching(to, kind, "from"));
  }

  /** Each node after its targets. Those in a cycle, or behind one, are left out. */
  order(kind: EdgeKind): T[] {
    const open = new Map(this.#nodes.map((node) => [node, new Set(this.targets(node, kind))]));
    const placed = this.#nodes.filter((node) => open.get(node)?.size === 0);
    if (placed.length === open.size) return placed;
    for (const node of placed)
      for (const user of this.usersOf(node, kind))
        if (open.get(user)?.delete(node) && open.get(user)?.size === 0) placed.push(user);
    return placed;
  }

  /**
   * Returns which of the `deleted` nodes an object goes with, or `undefined` if it stays. It goes with its
   * Namespace or CRD, and once all its owners are gone. `isGone` decides about owners outside the graph.
   */
  deletedWith(
    deleted: ReadonlySet<T>,
    isGone: (owner: OwnerReference) => boolean,
    containers: readonly EdgeKind[] = ["namespace", "crd"],
  ): (node: Node) => T[] | undefined {
    const verdicts = new Map<Node, T[] | undefined>();
    const causesOf = (node: Node): T[] | undefined => {
      if (verdicts.has(node)) return verdicts.get(node);
      // Objects that own each other keep each other.
      verdicts.set(node, undefined);
      const owners = this.targets(node, "owner");
      const above = owners.map((owner) =>
        deleted.has(owner) ? [owner, ...(causesOf(owner) ?? [])] : causesOf(owner),
      );
      const { ownerReferences = [] } = stated(node).manifest.metadata;
      const known = new Set(owners.map((owner) => stated(owner).manifest.metadata.uid));
      const collected =
        ownerReferences.length > 0 &&
        above.every(Boolean) &&
        ownerReferences.every((each) => known.has(each.uid) || isGone(each));
      const causes = this.targets(node, ...containers).filter((each) => deleted.has(each));
      if (collected) causes.push(...above.flatMap((each) => each ?? []));
      verdicts.set(node, collected || causes.length > 0 ? [...new Set(causes)] : undefined);
      return verdicts.get(node);
    };
    return causesOf;
  }
}
