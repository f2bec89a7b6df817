import type { Json } from "../../../core/objects/json.js";
import type { Ref, Resource } from "../../../core/objects/object.js";

export type ServedKind = Pick<Resource, "apiVersion" | "kind" | "plural" | "namespaced">;

/** What `.Capabilities.APIVersions` is made from. */
export interface ServedApis {
  /** With those whose server does not answer just now, and which therefore have no kinds. */
  readonly apiVersions: readonly string[];
  /** The plural of a subresource's kind has a slash in it, as in `deployments/scale`. */
  readonly kinds: readonly ServedKind[];
}

/** A member of the stack that is being planned. One that a run set out to create, and did not, is not `written`. */
export interface Member extends Ref {
  readonly written: boolean;
}

/** The cluster that charts are rendered for. Each question is asked once, so that all renders get one answer. */
export interface ChartCluster {
  apis(): Promise<ServedApis>;
  members(): Promise<readonly Member[]>;
  /** A GET with the run's own identity. Undefined means 404. */
  read(path: string): Promise<Json | undefined>;
  /** The same cluster with no question asked yet, and these members. */
  afresh(members: readonly Member[]): ChartCluster;
}
