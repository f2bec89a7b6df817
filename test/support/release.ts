import { chmodSync } from "node:fs";
import { join } from "node:path";
import { fileName, PLATFORMS } from "../../tools/binary/platforms.js";
import { writeRelease } from "../../tools/binary/release.js";
import { files } from "./files.js";

/** The folder of a release whose executables are shell scripts, since real ones take a minute to compress. */
export async function releaseOf(script: (platform: string) => string, baseUrl: string): Promise<string> {
  const built = PLATFORMS.map((platform) => {
    const name = fileName("trueup", platform);
    const file = join(files({ [name]: `#!/bin/sh\n${script(`${platform.os}/${platform.arch}`)}\n` }), name);
    chmodSync(file, 0o755);
    return { platform, file };
  });
  const folder = files();
  await writeRelease(built, {
    folder,
    baseUrl,
    homepage: "https://example.com/#$home",
    licences: "a library",
  });
  return folder;
}
