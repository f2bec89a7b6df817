import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { dump } from "js-yaml";
import { startRelay } from "../bench/relay.js";
import { commandLine } from "../command.js";
import { kubeconfigText, send } from "../control-plane/access.js";
import type { PlaneInfo } from "../control-plane/start.js";
import { type Finished, type Running, start, succeed } from "../run.js";
import type { Contender, Place } from "./contenders.js";

export interface Site {
  readonly plane: PlaneInfo;
  readonly scratch: string;
  /** Each program's file, by its name. */
  readonly programs: Readonly<Record<string, string>>;
  readonly log: (text: string) => void;
}

export interface Live {
  readonly metadata: { readonly name: string; readonly deletionTimestamp?: string };
}

const PATIENCE_MS = 120_000;

async function until<T>(what: string, look: () => Promise<T | undefined | false>): Promise<T> {
  for (const began = Date.now(); Date.now() - began < PATIENCE_MS; await sleep(20)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/** One tool in one case, with a namespace and a HOME of its own. */
export class Trial implements Place {
  readonly namespace = `compare-${randomUUID().slice(0, 8)}`;
  readonly home: string;
  readonly chart: string;
  readonly manifests: string;
  readonly tool: Contender;
  readonly #site: Site;

  constructor(tool: Contender, site: Site) {
    this.tool = tool;
    this.#site = site;
    this.home = join(site.scratch, this.namespace);
    this.chart = join(this.home, "chart");
    this.manifests = join(this.chart, "templates");
    mkdirSync(this.manifests, { recursive: true });
    writeFileSync(join(this.chart, "Chart.yaml"), dump({ apiVersion: "v2", name: "app", version: "1.0.0" }));
  }

  /** Replaces the input. */
  write(objects: readonly object[]): void {
    writeFileSync(join(this.manifests, "all.yaml"), objects.map((object) => dump(object)).join("---\n"));
  }

  #options(server = this.#site.plane.server): { cwd: string; env: NodeJS.ProcessEnv } {
    const KUBECONFIG = join(this.home, "kubeconfig");
    writeFileSync(KUBECONFIG, kubeconfigText({ ...this.#site.plane, server }), { mode: 0o600 });
    return { cwd: this.home, env: { HOME: this.home, KUBECONFIG, PATH: process.env.PATH, ...this.tool.env } };
  }

  #line(words: readonly string[], program = this.tool.program): { file: string; args: readonly string[] } {
    return commandLine(this.#site.programs[program] ?? program, words);
  }

  #start(words: readonly string[], server?: string): Running {
    const { file, args } = this.#line(words);
    return start(file, args, this.#options(server));
  }

  #deployWords(flags: readonly string[]): string[] {
    return [...this.tool.deploy(this), ...this.tool.yes, ...flags];
  }

  async run(words: readonly string[]): Promise<Finished> {
    const result = await this.#start(words).done;
    this.#site.log(
      `$ ${this.tool.program} ${words.join(" ")}\n${result.stdout}${result.stderr}exit ${result.code}\n`,
    );
    return result;
  }

  /** Applies and prunes, with a yes to any question. */
  deploy(objects: readonly object[], flags = this.tool.noWait): Promise<Finished> {
    this.write(objects);
    return this.run(this.#deployWords(flags));
  }

  /** A deploy that sets the scene, and so has to succeed. */
  async given(objects: readonly object[]): Promise<void> {
    const { code, stdout, stderr } = await this.deploy(objects);
    if (code !== 0) throw new Error(`The first deploy failed:\n${stdout}${stderr}`);
  }

  /** A deploy that is killed as soon as `reached` holds. A slow network keeps it from finishing first. */
  async killedDeploy(objects: readonly object[], reached: () => Promise<boolean>): Promise<void> {
    this.write(objects);
    const relay = await startRelay(this.#site.plane.server, 300);
    const { child, done } = this.#start(this.#deployWords(this.tool.noWait), relay.server);
    try {
      await until("the moment to kill it", reached);
    } finally {
      child.kill("SIGKILL");
      await done;
      relay.close();
    }
    if ((await done).signal !== "SIGKILL") throw new Error("It ended before it could be killed.");
  }

  /** What a terminal shows once a deploy without a yes has asked its question, or has ended. */
  async screenOfDeploy(objects: readonly object[]): Promise<{ screen: string; asks: boolean }> {
    this.write(objects);
    const { file, args } = this.#line([...this.tool.deploy(this), ...this.tool.noWait, ...this.tool.fields]);
    const options = this.#options();
    const tmux = (...words: string[]): Promise<string> =>
      succeed("tmux", ["-S", "socket", "-f", "/dev/null", ...words], options);
    const script = '"$@"; echo "ended with $?"; sleep 600';
    await tmux("new-session", "-d", "-x", "200", "-y", "200", "sh", "-c", script, "sh", file, ...args);
    try {
      const screen = await until("a question or the end", async () => {
        const shown = await tmux("capture-pane", "-p");
        return /\[y\/?N\]|ended with \d/.test(shown) && shown;
      });
      this.#site.log(screen.trimEnd());
      if (/ended with [1-9]/.test(screen)) throw new Error(`The deploy failed:\n${screen.trimEnd()}`);
      return { screen, asks: !screen.includes("ended with") };
    } finally {
      await tmux("kill-server");
    }
  }

  /** Somebody else's kubectl command, in the namespace. */
  byHand(...words: string[]): Promise<string> {
    const { file, args } = this.#line(["-n", this.namespace, ...words], "kubectl");
    return succeed(file, args, this.#options());
  }

  /** The live objects at a collection's path, such as `/api/v1/namespaces`, but for those that are being deleted. */
  async list<T extends Live = Live>(path: string): Promise<T[]> {
    const { status, text } = await send(this.#site.plane, "GET", path);
    if (status !== 200) throw new Error(`GET ${path} was answered with ${status}.`);
    return (JSON.parse(text).items as T[]).filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  /** The names of the live objects of a core resource that begin with `prefix`. */
  async names(resource: string, prefix: string, namespace = this.namespace): Promise<string[]> {
    const objects = await this.list(`/api/v1/namespaces/${namespace}/${resource}`);
    return objects.map(({ metadata }) => metadata.name).filter((name) => name.startsWith(prefix));
  }
}
