import { Client, type ClientOptions } from "../cluster/client.js";
import { ServerClock } from "../cluster/clock.js";
import type { Connection, HttpResponse } from "../cluster/transport.js";
import { type Problem, problemText, TrueupError } from "../core/errors.js";
import { type Json, textAt } from "../core/objects/json.js";
import { parseStack, type Stack } from "../core/objects/marks.js";
import { type KubeObject, refOf } from "../core/objects/object.js";
import { redact, secretsOf } from "../core/objects/secrecy.js";
import { ruleMatcher } from "../core/planning/input.js";
import type { PlanOptions } from "../core/planning/options.js";
import type { Hooks, Phase } from "./events.js";

/** What one call into the engine works with. Its client cannot write. */
export class Session {
  readonly client: Client;
  readonly clock = new ServerClock();
  readonly hooks: Hooks;
  readonly #warnings: Map<string, Problem>;

  /** Warnings in `shown` are not sent again. */
  constructor(
    connection: Connection,
    hooks: Hooks = {},
    settings: Pick<PlanOptions, "mask"> & Pick<ClientOptions, "manager" | "validation"> = {},
    shown: readonly Problem[] = [],
  ) {
    const { manager, validation } = settings;
    const masked = ruleMatcher(settings.mask);
    const onResponse = ({ date, warnings }: HttpResponse, sent: Json | undefined): void => {
      this.clock.observe(date);
      if (warnings.length === 0) return;
      const object = textAt(sent, "kind") ? (sent as KubeObject) : undefined;
      const secrets = secretsOf([object], object && masked(refOf(object)));
      for (const warning of warnings) this.warn({ message: redact(warning, [object], secrets) });
    };
    this.client = new Client(connection, { manager, validation, signal: hooks.signal, onResponse });
    this.hooks = hooks;
    this.#warnings = new Map(shown.map((warning) => [problemText(warning), warning]));
  }

  get width(): number {
    return this.client.connection.concurrency;
  }

  get warnings(): Problem[] {
    return [...this.#warnings.values()];
  }

  warn(warning: Problem): void {
    if (this.#warnings.has(problemText(warning))) return;
    this.#warnings.set(problemText(warning), warning);
    this.hooks.onEvent?.({ type: "warning", warning });
  }

  progress(phase: Phase, done: number, total: number, detail?: string): void {
    this.hooks.onEvent?.({ type: "progress", phase, done, total, detail });
  }
}

export function stackOf(connection: Connection, { stack, namespace }: PlanOptions): Stack | undefined {
  return stack === undefined ? undefined : parseStack(stack, namespace ?? connection.namespace);
}

export function requiredStack(connection: Connection, options: PlanOptions): Stack {
  const stack = stackOf(connection, options);
  if (!stack) throw new TrueupError("input", "name a stack with --stack [NAMESPACE/]NAME");
  return stack;
}

/** An abort surfaces in many shapes. Callers see one. */
export async function interruptible<T>({ signal }: Hooks = {}, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    throw signal?.aborted ? interrupted(error) : error;
  }
}

export function interrupted(cause?: unknown): TrueupError {
  return new TrueupError("interrupted", "interrupted", { cause });
}
