import { ApiError, attempt } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import type { Answers } from "../../core/effects/context.js";
import type { Read } from "../../core/effects/effect.js";
import { isUnanswered } from "../../core/effects/pod-refused.js";
import { alikePods, type TrialPod } from "../../core/effects/pods.js";
import { equal } from "../../core/objects/json.js";
import { PART_OF, RECORD_TYPE } from "../../core/objects/marks.js";
import type { KubeObject } from "../../core/objects/object.js";
import type { Refusal } from "../../core/rules/prerequisites.js";
import { ROLLING_KINDS } from "../../core/rules/rollouts.js";
import type { Observing } from "../observe/observe.js";
import { withoutSecrets } from "../problems.js";

/** A pod that has ended is behind no Service. Helm's and trueup's records are large, and nothing refers to them. */
const FIELD_SELECTORS: Readonly<Record<string, string>> = {
  Pod: "status.phase!=Succeeded,status.phase!=Failed",
  Secret: `type!=helm.sh/release.v1,type!=${RECORD_TYPE}`,
};

/** Asks the cluster what effects are judged by, each thing once. No refusal fails the plan. */
export class Questions {
  readonly #context: Observing;
  readonly #lists = new Map<string, Promise<Answers["lists"][number] | undefined>>();
  readonly #pods = new Map<string, Promise<{ sent: KubeObject; refusal: ApiError | undefined }>>();

  constructor(context: Observing) {
    this.#context = context;
  }

  /** Resolves to nothing if the list cannot be had. */
  list(read: Read): Promise<Answers["lists"][number] | undefined> {
    const key = (metadataOnly = false): string => `${read.kind}/${read.namespace}/${metadataOnly}`;
    const pending = this.#lists.get(key()) ?? this.#lists.get(key(read.metadataOnly));
    if (pending) return pending;
    const started = this.#list(read);
    this.#lists.set(key(read.metadataOnly), started);
    return started;
  }

  async #list(read: Read): Promise<Answers["lists"][number] | undefined> {
    const { session, discovery, options, input, record } = this.#context;
    const [kind = "", ...labels] = read.kind.split(".");
    const group = labels.join(".");
    const resource = discovery.preferred({ group, kind });
    if (!resource) return discovery.isUnavailable(group) ? undefined : { read, items: [] };
    // The members have been read already, unless the run leaves some of them aside.
    const known = record?.secret && options.prune !== false && input.unselected.length === 0;
    const list = await attempt(
      session.client.quiet().list(
        { resource, namespace: read.namespace },
        {
          metadataOnly: read.metadataOnly,
          fieldSelector: FIELD_SELECTORS[read.kind],
          labelSelector:
            known && ROLLING_KINDS.includes(read.kind) ? `${PART_OF}!=${record.stack.id}` : undefined,
        },
      ),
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
