import { hasStatus, unless } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { equal } from "../../core/objects/json.js";
import { markedStack } from "../../core/objects/marks.js";
import { type KubeObject, withMetadata } from "../../core/objects/object.js";
import { fieldsOf } from "../../core/planning/fingerprint.js";
import type { WriteStep } from "../../core/planning/step.js";
import { folded, givenBack, stewardshipOf, takenKeys } from "../../core/planning/stewardship.js";
import { MOST_RACES } from "../preview/preview.js";
import type { Run, Written } from "./run.js";

/**
 * After a PUT our fields are listed in an Update entry, and a predecessor's in theirs. This makes
 * them one Apply entry, so that a later server-side apply can remove them. The object is right
 * without it, and the next write would do it, so a refusal here does not fail the run.
 */
export async function fold(run: Run, step: WriteStep, replaced: KubeObject): Promise<Written> {
  const { policy } = run.prepared.judge;
  // `apply` may state only a part of a member, and a fold would leave the stack's other fields without an owner.
  if (policy.kubectl && markedStack(replaced)) return { object: replaced, settled: false };
  const { wanted } = step;
  const address = addressOf(wanted.resource, replaced);
  const steward = stewardshipOf(step.live ?? replaced, step, policy);
  const claim = withMetadata(step.write.claim, { uid: replaced.metadata.uid });
  const taken = step.live && takenKeys(step.live, claim);
  const asker = run.writer.with({ writable: false });

  for (let races = 0; races < MOST_RACES; races++) {
    try {
      // Only the server can tell which field set the manifest stands for.
      const applied = await asker.apply(address, claim, true);
      const metadata = {
        resourceVersion: applied.metadata.resourceVersion,
        managedFields: givenBack(
          folded(applied, steward, policy, taken),
          step.write.leftToOthers ?? [],
          policy,
        ),
      };
      const object = await unless([409], run.writer.mergePatch(address, { metadata }));
      if (!object) continue;
      return {
        object,
        settled: equal(fieldsOf(replaced, wanted.resource), fieldsOf(object, wanted.resource)),
      };
    } catch (error) {
      if (!hasStatus(error, 400, 403, 404, 409, 422, 500)) throw error;
      break;
    }
  }
  return { object: replaced, settled: false };
}
