import { ApiError, attempt } from "../../cluster/api-error.js";
import { byName } from "../../cluster/client.js";
import type { Answers } from "../../core/effects/context.js";
import { covers, placeOf, type Read } from "../../core/effects/effect.js";
import { PART_OF, RECORD_TYPE } from "../../core/objects/marks.js";
import { leadsElsewhere, splitKind } from "../../core/objects/object.js";
import type { Observing } from "../observe/observe.js";

/** A pod that has ended is behind no Service. Helm's and trueup's records are large, and nothing refers to them. */
const FIELD_SELECTORS: Readonly<Record<string, string>> = {
  Pod: "status.phase!=Succeeded,status.phase!=Failed",
  Secret: `type!=helm.sh/release.v1,type!=${RECORD_TYPE}`,
};

type List = Answers["lists"][number];

/** Reads the lists that effects are judged by, each once. No refusal fails the plan. */
export class EffectLists {
  readonly #context: Observing;
  readonly #lists = new Map<string, { read: Read; answer: Promise<List | undefined> }[]>();

  constructor(context: Observing) {
    this.#context = context;
  }

  /** Resolves to nothing if the list cannot be had. */
  get(read: Read): Promise<List | undefined> {
    const started = this.#lists.get(placeOf(read)) ?? [];
    const earlier = started.find((each) => covers(each.read, read));
    const answer = earlier?.answer ?? this.#list(read);
    if (!earlier) this.#lists.set(placeOf(read), [...started, { read, answer }]);
    return answer;
  }

  async #list(read: Read): Promise<List | undefined> {
    const { session, discovery, options, input, record } = this.#context;
    const { kind, namespace, name, metadataOnly, others } = read;
    const resource = discovery.preferred(splitKind(kind));
    if (!resource) return discovery.isUnavailable(splitKind(kind).group) ? undefined : { read, items: [] };
    // A reference is whatever text a manifest has, and the server may never have checked it.
    if (resource.namespaced && (!namespace || leadsElsewhere(namespace))) return undefined;
    // A run that leaves members aside has not read them.
    const hasMembers = record?.secret && options.prune !== false && input.unselected.length === 0;
    const labelSelector = others && hasMembers ? `${PART_OF}!=${record.stack.id}` : undefined;
    const fieldSelector = name ? byName(name).fieldSelector : FIELD_SELECTORS[kind];
    const list = await attempt(
      session.client.quiet().list({ resource, namespace }, { metadataOnly, fieldSelector, labelSelector }),
    );
    return list instanceof ApiError ? undefined : { read, items: list.items };
  }
}
