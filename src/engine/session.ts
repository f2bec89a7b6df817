import { type Address, Client } from "../cluster/client.js";
import { type Connection, type HttpResponse, ServerClock } from "../cluster/transport.js";
import { inputError, type Problem, problemText, TrueupError } from "../core/errors.js";
import { ruleMatcher } from "../core/fields/field-rules.js";
import { hideInError, hideInProblem, hideInText } from "../core/objects/hide-values.js";
import { type Json, textAt } from "../core/objects/json.js";
import { parseStack, type Stack } from "../core/objects/marks.js";
import { type KubeObject, keyOf, refOf } from "../core/objects/object.js";
import { redact } from "../core/objects/redact.js";
import { secretsOf } from "../core/objects/secrecy.js";
import { NO_SENSITIVE_VALUES, type SensitiveValues } from "../core/objects/sensitive-values.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Request } from "../core/plan/request.js";
import type { Hooks, Phase } from "./events.js";
import type { About } from "./problems.js";

/** Shared, so that the first write of a run already knows the server's time. */
const clocks = new WeakMap<Connection, ServerClock>();

/** What one call into the engine works with. Its client cannot write. */
export class Session {
  readonly client: Client;
  readonly clock: ServerClock;
  readonly hooks: Hooks;
  readonly #warnings: Map<string, Problem>;
  #masked = ruleMatcher();
  #values = NO_SENSITIVE_VALUES;
  readonly #known = new Map<string, About>();

  /** Warnings in `shown` are not sent again. */
  constructor(
    connection: Connection,
    hooks: Hooks = {},
    { fields, writes }: Pick<Request, "fields" | "writes"> = {},
    shown: readonly Problem[] = [],
  ) {
    const [manager, validation] = [fields?.manager, writes?.validation];
    const onResponse = ({ date, warnings }: HttpResponse, sent: Json | undefined, to?: Address): void => {
      this.clock.observe(date);
      for (const warning of warnings) this.warn(this.#redacted(warning, sent, to));
    };
    this.client = new Client(connection, { manager, validation, signal: hooks.signal, onResponse });
    this.clock = clocks.get(connection) ?? new ServerClock();
    clocks.set(connection, this.clock);
    this.hooks = hooks;
    this.#warnings = new Map(shown.map((warning) => [problemText(warning), warning]));
  }

  /** Names the objects that will be written. A warning can quote one though the request, such as a delete, does not. */
  conceal(objects: readonly About[], mask: PlanOptions["mask"]): void {
    this.#masked = ruleMatcher(mask);
    for (const each of objects) this.#known.set(keyOf(each.ref), each);
  }

  /** From now on these values are taken out of warnings and progress, and by `hide`. */
  setSensitiveValues(values: SensitiveValues): void {
    this.#values = values;
  }

  /** Any text without the run's known sensitive values. */
  hide(text: string): string {
    return hideInText(text, this.#values);
  }

  /** What to throw in place of the error. */
  hideIn(error: unknown): unknown {
    return error instanceof TrueupError ? hideInError(error, this.#values) : error;
  }

  #redacted(warning: string, sent: Json | undefined, to: Address | undefined): string {
    const object =
      textAt(sent, "metadata", "name") && textAt(sent, "kind") ? (sent as KubeObject) : to && stubAt(to);
    if (!object) return warning;
    const ref = refOf(object);
    const { manifest, live } = this.#known.get(keyOf(ref)) ?? {};
    const versions = [object, manifest, live];
    return redact(warning, versions, secretsOf(versions, this.#masked(ref, to?.resource)));
  }

  get width(): number {
    return this.client.connection.concurrency;
  }

  get warnings(): Problem[] {
    return [...this.#warnings.values()];
  }

  warn(given: Problem | string): void {
    const warning = hideInProblem(typeof given === "string" ? { message: given } : given, this.#values);
    if (this.#warnings.has(problemText(warning))) return;
    this.#warnings.set(problemText(warning), warning);
    this.hooks.onEvent?.({ type: "warning", warning });
  }

  progress(phase: Phase, done: number, total: number, detail?: string): void {
    this.hooks.onEvent?.({ type: "progress", phase, done, total, detail: detail && this.hide(detail) });
  }
}

function stubAt({ resource: { apiVersion, kind }, namespace, name = "" }: Address): KubeObject {
  return { apiVersion, kind, metadata: { namespace, name } };
}

export function stackOf(connection: Connection, { stack, namespace }: PlanOptions): Stack | undefined {
  return stack === undefined ? undefined : parseStack(stack, namespace ?? connection.namespace);
}

export function requiredStack(connection: Connection, options: PlanOptions): Stack {
  const stack = stackOf(connection, options);
  if (!stack) throw inputError("name a stack with --stack [NAMESPACE/]NAME");
  return stack;
}

/** An abort surfaces in many shapes. Callers see one. */
export function interruptible<T>({ signal }: Hooks = {}, work: Promise<T>): Promise<T> {
  return work.catch((error) => Promise.reject(signal?.aborted ? interrupted() : error));
}

/** It has no cause: that could be the server's words, with a secret value in them. */
export function interrupted(): TrueupError {
  return new TrueupError("interrupted", "interrupted");
}
