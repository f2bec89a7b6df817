import { ApiError, attempt } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import type { Answers } from "../../core/effects/context.js";
import { covers, placeOf, type Read } from "../../core/effects/effect.js";
import { isUnanswered } from "../../core/effects/pod-refused.js";
import { alikePods, type TrialPod } from "../../core/effects/pods.js";
import { equal } from "../../core/objects/json.js";
import { PART_OF, RECORD_TYPE } from "../../core/objects/marks.js";
import { type KubeObject, leadsElsewhere } from "../../core/objects/object.js";
import type { Refusal } from "../../core/rules/prerequisites.js";
import { splitKind } from "../../core/rules/references.js";
import type { Observing } from "../observe/observe.js";
import { withoutSecrets } from "../problems.js";

/** A pod that has ended is behind no Service. Helm's and trueup's records are large, and nothing refers to them. */
const FIELD_SELECTORS: Readonly<Record<string, string>> = {
  Pod: "status.phase!=Succeeded,status.phase!=Failed",
  Secret: `type!=helm.sh/release.v1,type!=${RECORD_TYPE}`,
};

type List = Answers["lists"][number];

/** Asks the cluster what effects are judged by, each thing once. No refusal fails the plan. */
export class Questions {
  readonly #context: Observing;
  readonly #lists = new Map<string, { read: Read; answer: Promise<List | undefined> }[]>();
  readonly #pods = new Map<string, Promise<{ sent: KubeObject; refusal: ApiError | undefined }>>();

  constructor(context: Observing) {
    this.#context = context;
  }

  /** Resolves to nothing if the list cannot be had. */
  list(read: Read): Promise<List | undefined> {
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
    const fieldSelector = name ? `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}` : FIELD_SELECTORS[kind];
    const list = await attempt(
      session.client.quiet().list({ resource, namespace }, { metadataOnly, fieldSelector, labelSelector }),
    );
    return list instanceof ApiError ? undefined : { read, items: list.items };
  }

  /** The refusals by the key of the workload. Each is the answer to that workload's very pod. */
  async refusals(trials: readonly TrialPod[]): Promise<Answers["refusals"]> {
    const { session, options } = this.#context;
    const found = new Map<string, Refusal & { shown: string }>();
    const ask = async (trial: TrialPod): Promise<ApiError | undefined> => {
      const refusal = await this.#dryRun(trial);
      const { key, ref, before, after, planned } = trial.workload;
      if (!refusal) return undefined;
      const words = refusal.message.replace(/^pods? "[^"]*" is (?:forbidden|invalid): /i, "");
      const shown = withoutSecrets(words, { ref, manifest: after, live: before, masked: planned?.masked });
      found.set(key, { status: refusal.status, message: refusal.message, shown });
      return refusal;
    };
    await mapPool(
      options.dryRun === "client" ? [] : alikePods(trials),
      session.width,
      async ([first, ...rest]) => {
        const refusal = await ask(first);
        if (refusal && !isUnanswered(refusal)) await mapPool(rest, session.width, ask);
      },
    );
    return found;
  }

  /** A pod from the predicted template stands for one from the server's, as long as it is accepted. */
  async #dryRun({ workload: { key }, pod }: TrialPod): Promise<ApiError | undefined> {
    const earlier = await this.#pods.get(key);
    if (earlier && (!earlier.refusal || isUnanswered(earlier.refusal) || equal(earlier.sent, pod)))
      return earlier.refusal;
    const resource = { apiVersion: "v1", kind: "Pod", plural: "pods", namespaced: true };
    const pending = attempt(this.#context.session.client.quiet().create(addressOf(resource, pod), pod)).then(
      (answer) => ({ sent: pod, refusal: answer instanceof ApiError ? answer : undefined }),
    );
    this.#pods.set(key, pending);
    return (await pending).refusal;
  }
}
