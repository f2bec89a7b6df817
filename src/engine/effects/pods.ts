import { ApiError, attempt } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { userOf } from "../../cluster/identity.js";
import { ACCOUNTS, PODS, POLICIES } from "../../cluster/resources.js";
import { mapPool } from "../../core/collections.js";
import type { Answers, EffectContext, PodRefusal } from "../../core/effects/context.js";
import { isExcused } from "../../core/effects/pod-refused.js";
import { alikePods, type TrialPod } from "../../core/effects/pods.js";
import { equal, stringifyJson, textAt } from "../../core/objects/json.js";
import type { KubeObject } from "../../core/objects/object.js";
import { isPolicyDenial } from "../../core/rules/refusals.js";
import { blamesRequester, judgesRequester, policyNameIn } from "../../core/rules/requesters.js";
import { withoutSecrets } from "../problems.js";
import type { Session } from "../session.js";

/** The pod as admission has changed it, or its refusal. */
type Answer = KubeObject | ApiError;

/** Dry-runs pods, each workload's once unless a refusal has to be confirmed. No refusal fails the plan. */
export class PodDryRuns {
  readonly #session: Session;
  readonly #answers = new Map<string, Promise<{ sent: KubeObject; answer: Answer }>>();
  readonly #clients = new Map<string, Client>();
  readonly #policies = new Map<string, Promise<Answer | undefined>>();
  #user: Promise<string> | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  /** Each refusal is the answer to that workload's very pod. An accepted pod answers for those like it. */
  async answers(trials: readonly TrialPod[], context: EffectContext): Promise<Omit<Answers, "lists">> {
    const { width } = this.#session;
    const refusals = new Map<string, PodRefusal>();
    const admitted = new Map<string, KubeObject>();
    const ask = async (trial: TrialPod): Promise<Answer> => {
      const answer = await this.#answer(trial, context);
      const { key, ref, before, after, planned } = trial.workload;
      if (!(answer instanceof ApiError)) {
        admitted.set(key, answer);
        return answer;
      }
      const words = answer.message.replace(/^pods? "[^"]*" is (?:forbidden|invalid): /i, "");
      const shown = withoutSecrets(words, { ref, manifest: after, live: before, masked: planned?.masked });
      const personal =
        isPolicyDenial(answer) && !isExcused(trial, answer, context) && (await this.#isPersonal(answer));
      refusals.set(key, { status: answer.status, message: answer.message, shown, personal });
      return answer;
    };
    await mapPool(alikePods(trials), width, async ([first, ...rest]) => {
      const answer = await ask(first);
      if (!(answer instanceof ApiError)) for (const { workload } of rest) admitted.set(workload.key, answer);
      else
        await mapPool(
          rest.filter((each) => !isExcused(each, answer, context)),
          width,
          ask,
        );
    });
    return { refusals, admitted };
  }

  /** A pod from the predicted template stands for one from the server's, unless its refusal would be reported. */
  async #answer(trial: TrialPod, context: EffectContext): Promise<Answer> {
    const { workload, pod } = trial;
    const earlier = this.#answers.get(workload.key);
    if (earlier) {
      const { sent, answer } = await earlier;
      if (!(answer instanceof ApiError) || isExcused(trial, answer, context) || equal(sent, pod))
        return answer;
    }
    const pending = this.#send(pod).then((answer) => ({ sent: pod, answer }));
    this.#answers.set(workload.key, pending);
    return (await pending).answer;
  }

  async #isPersonal(refusal: ApiError): Promise<boolean> {
    const client = this.#session.client.quiet();
    const name = policyNameIn(refusal);
    if (name && !this.#policies.has(name))
      this.#policies.set(name, attempt(client.get({ resource: POLICIES, namespace: "", name })));
    const policy = name && (await this.#policies.get(name));
    if (policy && !(policy instanceof ApiError)) return judgesRequester(policy, refusal);
    this.#user ??= userOf(client).then(({ name }) => name);
    return blamesRequester(refusal, await this.#user);
  }

  async #send(pod: KubeObject): Promise<Answer> {
    const account =
      textAt(pod, "spec", "serviceAccountName") || textAt(pod, "spec", "serviceAccount") || "default";
    const address = addressOf(PODS, pod);
    const client =
      account === "default" ? this.#untilNoAccount(address.namespace) : this.#session.client.quiet();
    try {
      return await client.create(address, pod);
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
