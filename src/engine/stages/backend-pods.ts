import { ApiError, attempt } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { PODS } from "../../cluster/resources.js";
import { mapPool, unique } from "../../core/collections.js";
import { dig, isObject, listAt, own, textAt } from "../../core/objects/json.js";
import { probeName } from "../../core/objects/marks.js";
import type { KubeObject, StringMap } from "../../core/objects/object.js";
import type { Observed } from "../../core/plan/change.js";
import { isBackendDown, unreachableWebhook } from "../../core/rules/refusals.js";
import { templateIn, wantsPods } from "../../core/rules/rollouts.js";
import { destinationsOf, hasWebhook, webhooksOver } from "../../core/rules/webhooks.js";
import { workloadsAt } from "../../core/stages/backends.js";
import type { Draft } from "../../core/stages/draft.js";
import type { Session } from "../session.js";

function podOf({ ref, manifest }: Observed): KubeObject | undefined {
  const template = templateIn(manifest);
  const spec = own(template, "spec");
  if (!wantsPods(manifest) || !isObject(spec)) return undefined;
  const claims = listAt(manifest, "spec", "volumeClaimTemplates").map((claim) => ({
    name: textAt(claim, "metadata", "name"),
    emptyDir: {},
  }));
  const labels = dig(template, "metadata", "labels") as StringMap | undefined;
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: probeName(ref.name), namespace: ref.namespace, labels },
    spec: { ...spec, volumes: [...listAt(spec, "volumes"), ...claims] },
  };
}

/** The keys of the repaired workloads whose pods their own webhook refuses, so that they could never come up. */
export async function workloadsWithoutPods(draft: Draft, { client, width }: Session): Promise<string[]> {
  if (![...draft.refusals.values()].some(isBackendDown)) return [];
  const webhooks = draft.observed.flatMap(({ key, live }) =>
    live && !draft.changes(key) && webhooksOver(live, PODS).length > 0 ? [live] : [],
  );
  const repaired = workloadsAt(unique(webhooks.flatMap(destinationsOf)), draft).filter(({ key }) =>
    draft.write(key),
  );
  const refused = await mapPool(repaired, width, async (workload) => {
    const pod = podOf(workload);
    const answer = pod && (await attempt(client.quiet().create(addressOf(PODS, pod), pod)));
    const name = answer instanceof ApiError && unreachableWebhook(answer);
    return name && webhooks.some((each) => hasWebhook(each, name)) ? [workload.key] : [];
  });
  return refused.flat();
}
