import { ApiError, attempt, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { SECRETS } from "../../cluster/resources.js";
import type { Problem } from "../../core/errors.js";
import { type Stack, stackText } from "../../core/objects/marks.js";
import { type Observed, recordNamespaceIn } from "../../core/plan/change.js";
import type { StackRecord } from "../../core/record/record.js";
import { writeRecord } from "../../inventory/stack-record.js";

/** Dry-runs a write of the record, unless its namespace is yet to be created. */
export async function whyUnwritable(
  { stack, secret }: StackRecord,
  observations: readonly Observed[],
  client: Client,
): Promise<ApiError | undefined> {
  const home = recordNamespaceIn(stack, observations);
  if (home && !home.live) return undefined;
  const answer = await attempt(writeRecord(client, stack, secret, {}));
  return !(answer instanceof ApiError) || answer.status === 409 || (secret && answer.status === 404)
    ? undefined
    : answer;
}

export function unwritable(stack: Stack, { status, message }: ApiError): Problem {
  const hint =
    status === 404 ? " Create it, add it to the input, or name another with --stack NAMESPACE/NAME." : "";
  return { message: `the record of stack ${stackText(stack)} cannot be written: ${message}.${hint}` };
}

export async function whyUndeletable({ secret }: StackRecord, client: Client): Promise<ApiError | undefined> {
  if (!secret) return undefined;
  const answer = await attempt(
    unless([404, 409], client.delete(addressOf(SECRETS, secret), { uid: secret.metadata.uid ?? "" })),
  );
  return answer instanceof ApiError ? answer : undefined;
}
