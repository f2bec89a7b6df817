import { ApiError, attempt } from "../cluster/api-error.js";
import { groupBy, mapPool } from "../core/collections.js";
import { type ErrorCode, type Problem, TrueupError } from "../core/errors.js";
import { describe, type KubeObject, keyOf, type Ref } from "../core/objects/object.js";
import { redact } from "../core/objects/redact.js";
import { secretsOf } from "../core/objects/secrecy.js";
import type { Observed } from "../core/plan/change.js";
import { lacksNamespace } from "../core/rules/refusals.js";

/** The object that a refusal is about, in each version that the server could have quoted. */
export interface About extends Partial<Pick<Observed, "manifest" | "masked" | "sensitive" | "source">> {
  readonly ref: Ref;
  readonly live?: KubeObject | undefined;
}

export function withoutSecrets(text: string, { manifest, live, masked, sensitive }: About): string {
  return redact(text, [manifest, live], sensitive ?? secretsOf([manifest, live], masked));
}

/** The only way in which the server's words about an object reach anyone. */
export function problemWith(error: Error, about: About): Problem {
  const message = withoutSecrets(
    error.message.replace(/^failed to create typed patch object \(.*?\): /, ""),
    about,
  );
  return { message: `${describe(about.ref)}: ${message}`, ...(about.source && { source: about.source }) };
}

/** The problem, followed by what to do about it. */
export function withAdvice(problem: Problem, advice: string | undefined): Problem {
  return advice ? { ...problem, message: `${problem.message.replace(/\.?\s*$/, ".")} ${advice}` } : problem;
}

/** A problem for each refusal, but only one for a namespace that is missing. */
export function refusalProblems(
  refused: readonly { about: About; refusal: ApiError; advice?: string }[],
): Problem[] {
  const causes = groupBy(refused, (each) => (lacksNamespace(each.refusal) ? each.about.ref.namespace : each));
  return [...causes.values()].map(([{ about, refusal, advice }]) =>
    withAdvice(
      problemWith(refusal, about),
      lacksNamespace(refusal) ? "Create it, or add it to the input." : advice,
    ),
  );
}

/** Collects what is wrong with many objects, so that it is all reported together. */
export class Problems {
  /** The refusals that `each` has met, by the key of their object. */
  readonly refusals = new Map<string, ApiError>();
  readonly #found: { readonly code: ErrorCode; readonly problem: Problem }[] = [];

  add(code: ErrorCode, problems: readonly Problem[]): void {
    for (const problem of problems) this.#found.push({ code, problem });
  }

  /** Works through every item. A refusal becomes a problem and gives no result; any other failure ends the work. */
  async each<T extends About, R>(
    items: readonly T[],
    width: number,
    work: (item: T) => Promise<R>,
  ): Promise<R[]> {
    const outcomes = await mapPool(items, width, async (item) => ({
      item,
      answer: await attempt(work(item)),
    }));
    return outcomes.flatMap(({ item, answer }) => {
      if (!(answer instanceof ApiError)) return [answer];
      this.refusals.set(keyOf(item.ref), answer);
      this.add("server", [problemWith(answer, item)]);
      return [];
    });
  }

  throwIfAny(): void {
    const [first] = this.#found;
    if (first)
      throw new TrueupError(
        first.code,
        this.#found.map(({ problem }) => problem),
      );
  }
}
