// Whether admission refused a pod for who asked. A pod is dry-run as the user, and really made by a controller.

import { dig, listAt, stringifyJson, textAt } from "../objects/json.js";
import type { KubeObject } from "../objects/object.js";
import type { Refusal } from "./refusals.js";

export const policyNameIn = ({ message }: Refusal): string | undefined =>
  /ValidatingAdmissionPolicy '([^']+)'/.exec(message)?.[1];

const readsRequester = (text: string): boolean => /\b(userInfo|authorizer)\b/.test(text);

/** Whether a ValidatingAdmissionPolicy's verdict may rest on the requester. */
export function judgesRequester(policy: KubeObject, { message }: Refusal): boolean {
  const validations = listAt(policy, "spec", "validations");
  const failed = validations.filter((each) =>
    message.endsWith(
      `: ${(textAt(each, "message") ?? `failed expression: ${textAt(each, "expression")}`).trim()}`,
    ),
  );
  const expressions = stringifyJson([
    (failed.length > 0 ? failed : validations).map((each) => textAt(each, "expression")),
    dig(policy, "spec", "matchConditions"),
  ]);
  const variables = /\bvariables\b/.test(expressions) ? listAt(policy, "spec", "variables") : [];
  return readsRequester(expressions + stringifyJson(variables));
}

const ABOUT_REQUESTER = [
  /\b(directly|manually|by hand|userInfo|username)\b/i,
  /\b(bare|naked|standalone|unmanaged) pods?\b/i,
  /\b(only|by|through|via) (an? |the )?([\w-]+ )?controllers?\b/i,
  /\b(not (allowed|permitted) to|may not|cannot) create pods?\W*$/i,
  // The owner that the pod names does not exist yet.
  /\b(replicaset|statefulset|daemonset|job)s?(\.\w+)? "[^"]*" not found/i,
];

/** For a policy that cannot be read, as a webhook's never can, there are only its author's words. */
export function blamesRequester({ message }: Refusal, user: string): boolean {
  const words = message.replace(/^.*? denied (the )?request:?/, "");
  const names = words.split(/[\s"',()]+/).map((word) => word.replace(/[.:]+$/, ""));
  return names.includes(user) || ABOUT_REQUESTER.some((pattern) => pattern.test(words));
}
