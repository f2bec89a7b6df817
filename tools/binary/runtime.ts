// Bun is no dev dependency, because every install from git would then download its 80 MB.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder, makeOnce } from "../programs/folder.js";
import { succeed } from "../run.js";
import { BUN_VERSION, fileName, type Platform } from "./platforms.js";

/** On Windows `npm` is a batch file, which cannot run without a shell, so a script of npm's calls npm's own code. */
function npm(args: readonly string[], cwd: string): Promise<string> {
  const script = process.env.npm_execpath;
  return script ? succeed(process.execPath, [script, ...args], { cwd }) : succeed("npm", args, { cwd });
}

/** The file of Bun for a platform, from its makers' npm package. */
export async function runtimeFor(platform: Platform): Promise<string> {
  const folder = join(cacheFolder(), `${platform.bun}-${BUN_VERSION}`);
  await makeOnce(folder, async (draft) => {
    const name = `@oven/${platform.bun}@${BUN_VERSION}`;
    console.error(`Installing ${name} into ${cacheFolder()}`);
    mkdirSync(draft, { recursive: true });
    const packed = (await npm(["pack", "--silent", name], draft)).trim();
    const digest = createHash("sha512")
      .update(readFileSync(join(draft, packed)))
      .digest("base64");
    if (`sha512-${digest}` !== platform.integrity)
      throw new Error(`${name} does not match its pinned checksum`);
    await succeed("tar", ["-xzf", packed, "--no-same-owner", "--strip-components=1"], { cwd: draft });
    rmSync(join(draft, packed));
  });
  return join(folder, "bin", fileName("bun", platform));
}
