import type { ApiError } from "../../cluster/api-error.js";
import { describe } from "../../core/objects/object.js";
import type { Deferral, Observed } from "../../core/plan/change.js";
import { backendAdvice, pastBackend } from "../../core/stages/backends.js";
import type { Draft } from "../../core/stages/draft.js";
import type { Observing } from "../observe/observe.js";
import { refusalProblems } from "../problems.js";
import { hiddenFault } from "./hidden-faults.js";

/** The way past a backend that is down for a hook's object. Any other refusal becomes a problem, unless a prerequisite excuses it. */
export async function deferHook(
  about: Observed,
  refusal: ApiError,
  draft: Draft,
  context: Observing,
  isExcused = false,
): Promise<Deferral | undefined> {
  const request = { refusal, resource: about.resource, about };
  const way = pastBackend(request, draft);
  if (!way && isExcused) return undefined;
  const standing = way ? await hiddenFault(about, refusal, draft, context) : refusal;
  if (standing) {
    const advice = backendAdvice({ ...request, refusal: standing }, draft);
    context.problems.add("server", refusalProblems([{ about, refusal: standing, advice }]));
    return undefined;
  }
  context.session.warn({ message: `the hook ${describe(about.ref)} is unverified: ${way?.reason}` });
  return way;
}
