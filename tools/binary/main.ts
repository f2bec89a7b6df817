import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { main } from "../main.js";
import { fromRoot } from "../paths.js";
import { succeed } from "../run.js";
import { compile } from "./compile.js";
import { PLATFORMS } from "./platforms.js";
import { type Built, writeRelease } from "./release.js";

const FOLDER = fromRoot("release");

function address(text: string): string {
  if (/^https?:\/\/[^?#@\s]+$/.test(text) && URL.canParse(text)) return new URL(text).href;
  throw new InvalidArgumentError("Give an http or https address, without a login, a query or a fragment.");
}

/** The package's build lists the libraries, and the executable has the same ones. */
async function libraryLicences(dist: string): Promise<string> {
  await succeed(process.execPath, [fromRoot("tools/build.mjs")], {
    env: { ...process.env, TRUEUP_DIST: dist },
  });
  return readFileSync(join(dist, "LICENSES.txt"), "utf8");
}

async function releaseAll(baseUrl: string, homepage: string): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "trueup-release-"));
  try {
    const built: Built[] = [];
    for (const platform of PLATFORMS)
      built.push({ platform, file: await compile(join(scratch, platform.bun), platform) });
    const licences = await libraryLicences(join(scratch, "dist"));
    rmSync(FOLDER, { recursive: true, force: true });
    mkdirSync(FOLDER);
    await writeRelease(built, { folder: FOLDER, baseUrl, homepage, licences });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  for (const name of readdirSync(FOLDER)) console.log(join(FOLDER, name));
}

await main(async () => {
  const { baseUrl, homepage } = new Command("npm run binary --")
    .description("Builds this machine's single executable as release/trueup.")
    .option("--base-url <url>", "instead, build a release for every platform, to be served there", address)
    .option("--homepage <url>", "the page that krew and Homebrew show (default: the base URL)", address)
    .parse()
    .opts<{ baseUrl?: string; homepage?: string }>();
  if (baseUrl) return releaseAll(baseUrl, homepage ?? baseUrl);
  if (homepage) throw new Error("--homepage has no effect without --base-url.");
  console.log(await compile(FOLDER));
});
