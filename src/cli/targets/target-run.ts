import { hostname } from "node:os";
import { isatty } from "node:tty";
import { connect } from "../../cluster/connect.js";
import type { Host, RequestLog } from "../../cluster/options.js";
import type { Connection } from "../../cluster/transport.js";
import { messageOf, type Problem, problemText, TrueupError } from "../../core/errors.js";
import { parseStack, stackText } from "../../core/objects/marks.js";
import type { PlanOptions } from "../../core/plan/options.js";
import { emptyPlan, endedBy, hasWork, type Plan, RunError } from "../../core/plan/plan.js";
import type { Hooks, PlanHooks, RunEvent } from "../../engine/events.js";
import { endsStack, type PreparedPlan } from "../../engine/plan.js";
import type { ReadResult } from "../../manifests/read.js";
import { printable } from "../../render/escape.js";
import { problemLines } from "../../render/text.js";
import type { Invocation } from "../invocation.js";
import { checkPins } from "./pin.js";
import type { Target } from "./target.js";
import type { Substitutes } from "./variables.js";

/** A command that only reads gives a plan with nothing to carry out. */
export type Planner = (
  connection: Connection,
  hooks: PlanHooks,
  run: TargetRun,
) => Promise<PreparedPlan | Plan>;

/** One target on its way from a plan to an outcome. A failure does not throw: it ends up in `plan`. */
export class TargetRun {
  /** The plan as it stands. */
  plan: Plan;
  connection: Connection | undefined;
  /** The run waited for the lock, and then carried out another plan than the one shown. */
  replanned = false;
  /** Finds the source commit. It may run git, so it is called only when a revision is to be recorded. */
  commit: () => Promise<string | undefined> = async () => undefined;
  /** The files that its manifests were read from. */
  files: readonly string[] = [];
  /** What its manifests were read with, if that was any variable or image. */
  substituted: (Substitutes & Pick<ReadResult, "manifests" | "used">) | undefined;
  /** Present once planning has succeeded. */
  prepared: PreparedPlan | undefined;
  readonly #warnings = new Map<string, Problem>();

  constructor(
    readonly invocation: Invocation,
    readonly target: Target,
  ) {
    const { stack = null, mode = "set" } = target.options;
    this.plan = emptyPlan({ stack, mode, context: target.connect.context ?? "" });
  }

  /** The plan with every warning that was shown, as `-o json` prints it. */
  get document(): Plan {
    return { ...this.plan, warnings: [...this.#warnings.values()] };
  }

  get endsStack(): boolean {
    return this.prepared !== undefined && endsStack(this.prepared);
  }

  get rollbackTo(): number | undefined {
    return this.prepared?.request.rollbackTo;
  }

  /** The options of a command that reads no manifests, so that those which pick from them are left out. */
  get stackOptions(): PlanOptions {
    const stack = this.plan.stack ?? undefined;
    const unset = { namespace: undefined, createNamespace: undefined, selector: undefined, mode: undefined };
    return { ...this.target.options, stack, ...unset, rollbackOnFailure: undefined };
  }

  /** Where charts that name no namespace are released. */
  get namespace(): string | undefined {
    return this.target.options.namespace ?? this.plan.stack?.split("/")[0] ?? this.connection?.namespace;
  }

  /** Only a run that `writes` waits for the stack's lock, or stops at it. */
  async prepare(planner: Planner, writes: boolean): Promise<void> {
    await this.#attempt(async () => {
      const { stack, namespace } = this.target.options;
      const connection = await connectFor(this.invocation, this.target);
      this.connection = connection;
      this.plan = { ...this.plan, context: connection.context };
      if (stack !== undefined) {
        this.plan = { ...this.plan, stack: stackText(parseStack(stack, namespace ?? connection.namespace)) };
      }
      if (this.target.heedsPins) await checkPins(this.invocation, this.target, connection);
      const lockTimeoutMs = writes ? this.target.lockTimeoutMs : undefined;
      const planned = await planner(
        connection,
        { ...this.#hooks(), lockTimeoutMs, wait: writes && this.target.wait },
        this,
      );
      if (!("schedule" in planned)) return planned;
      this.prepared = planned;
      return planned.plan;
    });
  }

  async execute(unattended: boolean): Promise<void> {
    const { prepared } = this;
    if (!prepared) return;
    await this.#attempt(async () => {
      const { execute } = await import("../../engine/execute.js");
      const { USER, USERNAME } = this.invocation.env;
      const { wait, timeoutMs, logs } = this.target;
      const holder = `${USER ?? USERNAME ?? "trueup"}@${hostname()}, pid ${process.pid}`;
      const { record } = prepared;
      const revises = record && (hasWork(this.plan) || record.index.unfinished);
      const commit = revises ? await this.commit() : undefined;
      return execute(prepared, { ...this.#hooks(), wait, timeoutMs, logs, unattended, holder, commit });
    });
  }

  end(error: unknown): void {
    this.plan = failedPlan(this.invocation, error, this.plan);
  }

  warn(warning: Problem): void {
    const text = problemText(warning);
    if (this.#warnings.has(text)) return;
    this.#warnings.set(text, warning);
    this.invocation.note(problemLines("warning", warning, this.invocation.noteStyle, this.target.name));
  }

  async #attempt(work: () => Promise<Plan>): Promise<void> {
    try {
      this.invocation.signal.throwIfAborted();
      this.plan = await work();
    } catch (error) {
      this.end(error);
    }
    this.invocation.progress.finish(this.target.name ?? "");
    for (const warning of this.plan.warnings) this.warn(warning);
  }

  #hooks(): Hooks {
    return { signal: this.invocation.signal, onEvent: (event) => this.#observe(event) };
  }

  #observe(event: RunEvent): void {
    if (event.type === "progress") this.invocation.progress.update(this.target.name ?? "", event);
    if (event.type === "warning") this.warn(event.warning);
    if (event.type === "log") {
      const label = this.target.name && (this.target.chosen ?? 1) > 1 ? `${this.target.name}: ` : "";
      this.invocation.note(
        printable(`${label}[${event.pod}/${event.container}] ${event.line.replaceAll("\t", "    ")}`),
      );
    }
    if (event.type === "replanned") this.replanned = true;
  }
}

export const hasChanges = (run: TargetRun): boolean => hasWork(run.plan) || run.endsStack;
export const hasEnded = ({ plan }: TargetRun): boolean =>
  plan.outcome === "failed" || plan.outcome === "stopped";

function requestLine({ method, url, status, milliseconds, attempt }: RequestLog): string {
  const retry = attempt > 1 ? ` (attempt ${attempt})` : "";
  return `${method} ${url} ${status ?? "no answer"} in ${Math.round(milliseconds)} ms${retry}`;
}

export function hostOf({ env, cwd }: Invocation, interactive: boolean): Host {
  return { env, cwd, interactive };
}

/** A connection that ends with the invocation. */
export async function connectFor(invocation: Invocation, target: Target): Promise<Connection> {
  const prefix = target.name ? `${target.name}: ` : "";
  const onRequest = (log: RequestLog): void =>
    invocation.note(printable(`[${(performance.now() / 1000).toFixed(3)}s] ${prefix}${requestLine(log)}`));
  const connection = await connect(
    { ...target.connect, onRequest: invocation.verbose ? onRequest : undefined },
    hostOf(invocation, isatty(0) && !target.sources.includes("-")),
  );
  invocation.closeAtEnd(connection);
  return connection;
}

function expected({ signal, verbose }: Invocation, error: unknown): TrueupError {
  if (error instanceof TrueupError) return error;
  if (signal.aborted) return signal.reason;
  const advice = `This is a bug in trueup${verbose ? "" : "; run it with -v for a stack trace"}.`;
  return new TrueupError("internal", `${messageOf(error)}\n${advice}`);
}

/** Whatever was thrown, as the plan that it ended. */
export function failedPlan(invocation: Invocation, error: unknown, plan: Plan): Plan {
  if (invocation.verbose && error instanceof Error) {
    const frames = error.stack?.split("\n").filter((line) => line.startsWith("    at ")) ?? [];
    invocation.note([error.name, ...frames].map(printable).join("\n"));
  }
  return error instanceof RunError ? error.plan : endedBy(expected(invocation, error), plan);
}
