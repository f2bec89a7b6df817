// Runs the steps of action.yml as a GitHub runner would, beside a loopback stand-in for GitHub's releases and comments.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, delimiter, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { load } from "js-yaml";
import { onTestFinished } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { listen } from "../../../tools/control-plane/loopback.js";
import { fromRoot } from "../../../tools/paths.js";
import { start } from "../../../tools/run.js";
import { commandPath, commandRunner, files } from "../../support/cli.js";
import { plane } from "../../support/cluster.js";
import type { Loose } from "../../support/objects.js";
import { isolated } from "../../support/programs.js";
import { releaseOf } from "../../support/release.js";

const action = load(readFileSync(fromRoot("action.yml"), "utf8")) as Loose;
const TOKEN = "token-7f3a9c";

export async function startGitHub() {
  const release = await releaseOf(
    () => `exec "${commandRunner()}" "${commandPath()}" "$@"`,
    "https://unused.invalid",
  );
  const comments: Loose[] = [];
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const route = `${request.method} ${pathname}`;
    if (route.startsWith(`GET /makers/trueup/releases/download/v${manifest.version}/`))
      return response.end(readFileSync(join(release, basename(pathname))));
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return response.writeHead(403).end();
    if (route === "GET /repos/team/shop/issues/7/comments") {
      const [page, size] = ["page", "per_page"].map((name) => Number(searchParams.get(name)));
      return response.end(JSON.stringify(comments.slice((page - 1) * size, page * size)));
    }
    const { body } = (await json(request)) as Loose;
    const edited = comments.find(({ id }) => route === `PATCH /repos/team/shop/issues/comments/${id}`);
    if (edited) edited.body = body;
    else if (route === "POST /repos/team/shop/issues/7/comments")
      comments.push({ id: 4_000_000_000 + comments.length, user: { type: "Bot" }, body });
    else response.writeHead(404);
    response.end("{}");
  });
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${await listen(server)}`, release, comments };
}

/** The expressions in action.yml mean the same in JavaScript, once each name has its value. */
function expand(text: string, contexts: object): string {
  const lookUp = (path: string) =>
    path.split(".").reduce((object: Loose, key) => object?.[key], contexts) ?? "";
  return text.replace(/\$\{\{(.*?)\}\}/g, (_, expression) => {
    const code = expression.replace(/\w+(\.[\w-]+)+/g, (path: string) => JSON.stringify(lookUp(path)));
    return new Function("cancelled", `return ${code}`)(() => false) || "";
  });
}

interface Job {
  readonly github: { readonly url: string };
  readonly workspace: string;
  readonly pullRequest?: boolean;
  /** The job's place in its matrix. */
  readonly index?: number;
  /** Whose kubeconfig the secret holds. */
  readonly as?: { readonly kubeconfig: string };
}

/** One use of the action, with the inputs that a step's `with` holds. */
export async function useAction(
  given: Record<string, string>,
  { github, workspace, pullRequest, index = 0, as = plane() }: Job,
) {
  const temporary = files({ path: "", summary: "" });
  const event = pullRequest ? { pull_request: { number: 7 } } : {};
  const contexts = {
    github: { token: TOKEN, action_repository: "makers/trueup", workflow: "trueup", job: "job", event },
    strategy: { "job-index": index },
    secrets: { KUBECONFIG: readFileSync(as.kubeconfig, "utf8") },
    inputs: {},
    steps: {},
  };
  for (const [name, input] of Object.entries<Loose>(action.inputs))
    contexts.inputs[name] = expand(given[name] ?? input.default, contexts);
  const lines = (name: string) => readFileSync(join(temporary, name), "utf8").split("\n").filter(Boolean);

  let [code, log] = [0, ""];
  for (const step of action.runs.steps) {
    if (step.if ? !expand(step.if, contexts) : code !== 0) continue;
    files({ output: "" }, temporary);
    const env = {
      PATH: [...lines("path"), process.env.PATH].join(delimiter),
      KUBECONFIG: undefined,
      RUNNER_OS: "Linux",
      RUNNER_ARCH: "X64",
      RUNNER_TEMP: temporary,
      GITHUB_ACTION_PATH: fromRoot(""),
      GITHUB_SERVER_URL: github.url,
      GITHUB_API_URL: github.url,
      GITHUB_REPOSITORY: "team/shop",
      GITHUB_PATH: join(temporary, "path"),
      GITHUB_OUTPUT: join(temporary, "output"),
      GITHUB_STEP_SUMMARY: join(temporary, "summary"),
    };
    for (const [name, value] of Object.entries<string>(step.env)) env[name] = expand(value, contexts);
    const cwd = resolve(workspace, expand(step["working-directory"] ?? "", contexts));
    const result = await start("bash", ["-eo", "pipefail", "-c", step.run], isolated({ cwd, env })).done;
    code ||= result.code ?? 1;
    log += result.stdout + result.stderr;
    contexts.steps[step.id] = { outputs: Object.fromEntries(lines("output").map((line) => line.split("="))) };
  }
  const output = (name: string) => expand(action.outputs[name].value, contexts);
  return { code, log, output, temporary, summary: lines("summary").join("\n") };
}
