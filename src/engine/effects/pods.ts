import { ApiError } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { ACCOUNTS, PODS } from "../../cluster/resources.js";
import { mapPool } from "../../core/collections.js";
import type { Answers, EffectContext, PodRefusal } from "../../core/effects/context.js";
import { isExcused } from "../../core/effects/pod-refused.js";
import { alikePods, type TrialPod } from "../../core/effects/pods.js";
import { equal, stringifyJson, textAt } from "../../core/objects/json.js";
import type { KubeObject } from "../../core/objects/object.js";
import { withoutSecrets } from "../problems.js";
import type { Session } from "../session.js";

/** Dry-runs pods, each workload's once unless a refusal has to be confirmed. No refusal fails the plan. */
export class PodDryRuns {
  readonly #session: Session;
  readonly #answers = new Map<string, Promise<{ sent: KubeObject; refusal: ApiError | undefined }>>();
  readonly #clients = new Map<string, Client>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** The refusals by the key of the workload. Each is the answer to that workload's very pod. */
  async refusals(trials: readonly TrialPod[], context: EffectContext): Promise<Answers["refusals"]> {
    const { width } = this.#session;
    const found = new Map<string, PodRefusal>();
    const ask = async (trial: TrialPod): Promise<ApiError | undefined> => {
      const refusal = await this.#answer(trial, context);
      const { key, ref, before, after, planned } = trial.workload;
      if (!refusal) return undefined;
      const words = refusal.message.replace(/^pods? "[^"]*" is (?:forbidden|invalid): /i, "");
      const shown = withoutSecrets(words, { ref, manifest: after, live: before, masked: planned?.masked });
      found.set(key, { status: refusal.status, message: refusal.message, shown });
      return refusal;
    };
    await mapPool(alikePods(trials), width, async ([first, ...rest]) => {
      const refusal = await ask(first);
      if (refusal)
        await mapPool(
          rest.filter((each) => !isExcused(each, refusal, context)),
          width,
          ask,
        );
    });
    return found;
  }

  /** A pod from the predicted template stands for one from the server's, unless its refusal would be reported. */
  async #answer(trial: TrialPod, context: EffectContext): Promise<ApiError | undefined> {
    const { workload, pod } = trial;
    const earlier = this.#answers.get(workload.key);
    if (earlier) {
      const { sent, refusal } = await earlier;
      if (!refusal || isExcused(trial, refusal, context) || equal(sent, pod)) return refusal;
    }
    const pending = this.#send(pod).then((refusal) => ({ sent: pod, refusal }));
    this.#answers.set(workload.key, pending);
    return (await pending).refusal;
  }

  async #send(pod: KubeObject): Promise<ApiError | undefined> {
    const account =
      textAt(pod, "spec", "serviceAccountName") || textAt(pod, "spec", "serviceAccount") || "default";
    const address = addressOf(PODS, pod);
    const client =
      account === "default" ? this.#untilNoAccount(address.namespace) : this.#session.client.quiet();
    try {
      await client.create(address, pod);
      return undefined;
    } catch (error) {
      const cause = client.signal?.aborted ? client.signal.reason : error;
      if (cause instanceof ApiError) return cause;
      throw error;
    }
  }

  /**
   * Admission waits up to two seconds for a namespace's default account before it refuses a pod. This client
   * gives up as soon as a read, which goes out beside the pods, shows that the account is missing.
   */
  #untilNoAccount(namespace: string): Client {
    const known = this.#clients.get(namespace);
    if (known) return known;
    const quiet = this.#session.client.quiet();
    const missing = new AbortController();
    const body = stringifyJson({ message: `namespace ${namespace} has no default ServiceAccount yet` });
    quiet.get({ resource: ACCOUNTS, namespace, name: "default" }).then(
      (account) => account ?? missing.abort(new ApiError({ status: 404, body })),
      // Without the right to read it, the pod's own answer is awaited.
      () => {},
    );
    const client = quiet.with({
      signal: AbortSignal.any([missing.signal, ...(quiet.signal ? [quiet.signal] : [])]),
    });
    this.#clients.set(namespace, client);
    return client;
  }
}
