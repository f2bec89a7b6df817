import { succeed } from "../../../tools/run.js";
import { isolated } from "../../support/programs.js";

export function configMap(name: string, data: Record<string, string> = { key: "value" }) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data };
}

export function secret(name: string, password: string) {
  return { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData: { password } };
}

/** Commits all that a folder holds to its branch main, and returns the commit. */
export async function commitAll(cwd: string): Promise<string> {
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  const git = (...args: string[]) => succeed("git", [...author, ...args], isolated({ cwd }));
  await git("init", "--quiet", "--initial-branch=main");
  await git("add", "--all");
  await git("commit", "--quiet", "--message=Change");
  return (await git("rev-parse", "HEAD")).trim();
}
