// Charts written for a test, and a target that deploys one with a given Helm.
import { files, trueup } from "../../support/cli.js";
import { freshNamespace, get } from "../../support/cluster.js";
import type { Content } from "../../support/files.js";
import { helm, helm3, type ProgramOptions, withHelm } from "../../support/programs.js";

export const HELMS = [3, 4] as const;

export function chartOf(contents: Record<string, Content>): string {
  return files({ "Chart.yaml": { apiVersion: "v2", name: "app", version: "1.0.0" }, ...contents });
}

/** A template for a ConfigMap whose values are template expressions. */
export function facts(name: string, data: Record<string, string>): string {
  const lines = Object.entries(data).map(([key, expression]) => `  ${key}: {{ ${expression} | quote }}\n`);
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n${lines.join("")}`;
}

/** Looks its password up or else generates one, and refuses to upgrade without it, as Bitnami's charts do. */
export const PASSWORD = `{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
{{- if and .Release.IsUpgrade (not $old) }}{{ fail "the password is gone" }}{{ end }}
apiVersion: v1
kind: Secret
metadata:
  name: db
data:
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $old }}
`;

/** A stack in a new namespace. `run` takes a command and the target's sources. */
export async function freshRelease(major: 3 | 4) {
  const namespace = await freshNamespace();
  const stack = `${namespace}/s`;
  const env = withHelm(major);
  const run = async (words: string, sources: readonly unknown[], options: ProgramOptions = {}) => {
    const cwd = files({ "trueup.yaml": { version: 1, targets: { app: { stack, sources } } } });
    const args = [...words.split(" "), "app", "-o", "json", ...(words.startsWith("plan") ? [] : ["--yes"])];
    const result = await trueup(args, { cwd, ...options, env: { ...env, ...options.env } });
    return { ...result, json: result.json.targets?.[0] ?? result.json };
  };
  return {
    namespace,
    stack,
    env,
    run,
    helm: (...args: string[]) => (major === 3 ? helm3 : helm)([...args, "-n", namespace]),
    data: async (name: string, kind = "ConfigMap") => (await get({ kind, namespace, name }))?.data,
  };
}
