import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { succeed } from "../run.js";
import { download } from "./download.js";
import { type Package, pinnedPackages } from "./packages.js";
import { findOnPath, which } from "./search.js";

export interface Machine {
  readonly env: NodeJS.ProcessEnv;
  readonly platform: string;
  readonly arch: string;
  readonly stderr: { write(text: string): unknown };
}

/** What a control plane needs, kubectl included. */
export const PLANE_PACKAGES = ["etcd", "kubernetes"];

const GO_ARCH: Readonly<Record<string, string>> = { x64: "amd64", arm64: "arm64" };

export function cacheFolder(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "trueup-tools");
}

/** Makes `folder` whole or not at all, also when two runs try at once. */
export async function makeOnce(folder: string, fill: (draft: string) => unknown): Promise<void> {
  if (existsSync(folder)) return;
  const draft = `${folder}.${randomUUID()}`;
  try {
    await fill(draft);
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

async function fromConda(wanted: Package, folder: string, { env }: Machine): Promise<void> {
  const conda = ["micromamba", "mamba", "conda"].map((name) => which(name, env.PATH ?? "")).find(Boolean);
  if (!conda) throw new Error("micromamba, mamba and conda are not on PATH");
  await succeed(
    conda,
    ["create", "-y", "-q", "-p", folder, "--override-channels", "-c", "conda-forge", ...wanted.conda],
    { env },
  );
}

async function fromReleases(
  wanted: Package,
  folder: string,
  { env, platform, arch }: Machine,
): Promise<void> {
  if (!wanted.downloads) throw new Error("there is none with a checksum");
  const goArch = GO_ARCH[arch];
  if (!goArch || !(platform === "linux" || (platform === "darwin" && !wanted.linuxOnlyDownloads))) {
    throw new Error(`there is none to use on ${platform} ${arch}`);
  }
  mkdirSync(join(folder, "bin"), { recursive: true });
  for (const file of wanted.downloads(platform, goArch))
    await download(file, folder, env.TRUEUP_DOWNLOAD_MIRROR);
}

async function install(wanted: Package, cache: string, machine: Machine): Promise<string> {
  const folder = join(cache, `${wanted.name}-${wanted.version}`);
  if (!existsSync(folder)) machine.stderr.write(`Installing ${wanted.name} into ${cache}\n`);
  const reasons: string[] = [];
  for (const [source, fill] of [
    ["conda-forge", fromConda],
    ["release download", fromReleases],
  ] as const) {
    try {
      await makeOnce(folder, (draft) => fill(wanted, draft, machine));
      return join(folder, "bin");
    } catch (error) {
      reasons.push(`  ${source}: ${(error as Error).message}`);
    }
  }
  const programs = Object.keys(wanted.programs).join(", ");
  throw new Error(
    [
      `${wanted.name} ${wanted.version} is not on PATH and could not be installed.`,
      ...reasons,
      `Install micromamba and try again, or put ${programs} in one folder on PATH.`,
      "TRUEUP_BIN_DIR can also name a folder with every program, in any version.",
    ].join("\n"),
  );
}

/**
 * One folder with the programs of the named packages, by default all that can be had without conda. It is
 * TRUEUP_BIN_DIR if that is set, and otherwise holds links to suitable copies on PATH or to pinned ones, which are
 * installed if need be.
 */
export async function programsFolder(names?: readonly string[], machine: Machine = process): Promise<string> {
  const { env } = machine;
  const packages = pinnedPackages(env.TRUEUP_KUBERNETES_VERSION || undefined).filter(
    ({ name, downloads }) => names?.includes(name) ?? downloads !== undefined,
  );
  if (env.TRUEUP_BIN_DIR) {
    const folder = resolve(env.TRUEUP_BIN_DIR);
    const missing = packages
      .flatMap(({ programs, suffix = "" }) => Object.keys(programs).map((program) => program + suffix))
      .filter((program) => !existsSync(join(folder, program)));
    if (missing.length === 0) return folder;
    throw new Error(
      `TRUEUP_BIN_DIR (${folder}) lacks ${missing.join(", ")}. Add them, or unset it to have them installed.`,
    );
  }

  const cache = cacheFolder(env);
  mkdirSync(cache, { recursive: true });
  const paths = new Map<string, string>();
  for (const wanted of packages) {
    const folder = (await findOnPath(wanted, env.PATH)) ?? (await install(wanted, cache, machine));
    for (const program of Object.keys(wanted.programs))
      paths.set(program + (wanted.suffix ?? ""), join(folder, program));
  }
  const links = join(
    cache,
    `bin-${createHash("sha256")
      .update([...paths.values()].join("\0"))
      .digest("hex")
      .slice(0, 12)}`,
  );
  await makeOnce(links, (draft) => {
    mkdirSync(draft);
    for (const [name, path] of paths) symlinkSync(path, join(draft, name));
  });
  return links;
}
