import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 120_000;

/** Programs and a temporary folder that last until `stop`, or until this process ends in any way. */
export class Processes {
  readonly directory = mkdtempSync(join(tmpdir(), "trueup-plane-"));
  readonly #supervisor = fork(new URL("supervisor.mjs", import.meta.url), [this.directory], {
    detached: true,
    execArgv: [],
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  readonly #gone = once(this.#supervisor, "exit");
  readonly #env: NodeJS.ProcessEnv;
  #firstEnd?: { readonly name: string; readonly cause: string };

  /** `env` is the programs' whole environment. */
  constructor(env: NodeJS.ProcessEnv = {}) {
    this.#env = env;
    this.#supervisor.once("message", (end: { name: string; cause: string }) => {
      this.#firstEnd = end;
    });
  }

  /** Starts a program from `folder` and waits until `ready` holds. */
  async start(
    folder: string,
    name: string,
    args: readonly string[],
    ready: () => Promise<boolean>,
  ): Promise<void> {
    this.#supervisor.send({ name, file: join(folder, name), args, env: this.#env, log: this.#log(name) });
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await ready().catch(() => false))) {
      if (this.#firstEnd) throw this.#failure(this.#firstEnd.name, `ended (${this.#firstEnd.cause})`);
      if (Date.now() > deadline) throw this.#failure(name, `was not ready in ${PATIENCE_MS / 1000} s`);
      await sleep(100);
    }
  }

  async stop(): Promise<void> {
    if (this.#supervisor.connected) this.#supervisor.disconnect();
    await this.#gone;
  }

  #log(name: string): string {
    return join(this.directory, `${name}.log`);
  }

  #failure(name: string, what: string): Error {
    const tail = readFileSync(this.#log(name), "utf8").trimEnd().split("\n").slice(-15).join("\n");
    return new Error(`${name} ${what}. Its log ends:\n${tail}`);
  }
}
