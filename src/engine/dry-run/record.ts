import { ApiError, attempt, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import type { Problem } from "../../core/errors.js";
import { stackText } from "../../core/objects/marks.js";
import { refOf } from "../../core/objects/object.js";
import { type Observed, recordNamespaceIn } from "../../core/plan/change.js";
import type { StackRecord } from "../../core/record/record.js";
import { SECRETS } from "../../inventory/blobs.js";
import { writeRecord } from "../../inventory/stack-record.js";
import type { Problems } from "../problems.js";

/** Dry-runs a write of the record, unless its namespace is yet to be created. */
export async function whyUnwritable(
  { stack, secret }: StackRecord,
  observations: readonly Observed[],
  client: Client,
): Promise<Problem[]> {
  const home = recordNamespaceIn(stack, observations);
  if (home && !home.live) return [];
  const answer = await attempt(writeRecord(client, stack, secret, {}));
  if (!(answer instanceof ApiError) || answer.status === 409 || (secret && answer.status === 404)) return [];
  const hint =
    answer.status === 404
      ? " Create it, add it to the input, or name another with --stack NAMESPACE/NAME."
      : "";
  return [
    { message: `the record of stack ${stackText(stack)} cannot be written: ${answer.message}.${hint}` },
  ];
}

export async function checkRecordRemoval(
  { secret }: StackRecord,
  client: Client,
  problems: Problems,
): Promise<void> {
  await problems.each(secret ? [{ ref: refOf(secret), live: secret }] : [], 1, ({ live }) =>
    unless([404, 409], client.delete(addressOf(SECRETS, live), { uid: live.metadata.uid ?? "" })),
  );
}
