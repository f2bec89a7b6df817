/** A system and a processor that the executable is built for. */
export interface Platform {
  /** Go's names, which krew and most Kubernetes tools use. */
  readonly os: "linux" | "darwin" | "windows";
  readonly arch: "amd64" | "arm64";
  /** Bun's name, both as a target and, after `@oven/`, as the npm package that holds its runtime. */
  readonly bun: string;
  /** Of that package at BUN_VERSION, as `npm view PACKAGE@VERSION dist.integrity` prints it. */
  readonly integrity: string;
}

export const BUN_VERSION = "1.5.0";

export const PLATFORMS: readonly Platform[] = [
  {
    os: "linux",
    arch: "amd64",
    bun: "bun-linux-x64",
    integrity:
      "sha512-D42dKQKqEJGGJ7ECSHkF8BV2M/nTP6ZJPr1p1ph3LHo79R4WPicLRDewd9O7yLRnExExNmr033YebWE8INHAPg==",
  },
  {
    os: "linux",
    arch: "arm64",
    bun: "bun-linux-aarch64",
    integrity:
      "sha512-2wuCl4uzDRyEcce91YcO/znzgCJPHNQ4tWp8tA24hreFW0jVlOwochNZ4ikPQ7rLFuh13ZpnWj766m3JcrVYhQ==",
  },
  {
    os: "darwin",
    arch: "amd64",
    bun: "bun-darwin-x64",
    integrity:
      "sha512-89GflEv5byPV6J6z+Zxu0l6HOxoNp69bY1gDezNp9Cxjb1Oy+ZHf8+9XrOfEdPxgAItKGsQBzaJTGtHdFYEJRg==",
  },
  {
    os: "darwin",
    arch: "arm64",
    bun: "bun-darwin-aarch64",
    integrity:
      "sha512-4TxAYZCfVYcbjWLSCJQHnSHy6MO+XcVeyntguKYiUZfuYsQAVb3M0urLb4e6GkUosL6r3hfbZUwvjKTiG3uNNQ==",
  },
  {
    os: "windows",
    arch: "amd64",
    bun: "bun-windows-x64",
    integrity:
      "sha512-9iCXtcNoh0fpbjttB6ee1m2nAJ2RNQSWbL4gW9DYW5NQfn61Twx/y3E3Ht5vlyD5eN3DKd5DaNJjkhy/IZ3+Fg==",
  },
];

export function thisPlatform(): Platform {
  const os = process.platform === "win32" ? "windows" : process.platform;
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const platform = PLATFORMS.find((each) => each.os === os && each.arch === arch);
  if (!platform) throw new Error(`There is no executable for ${os} on ${arch}. Install the package instead.`);
  return platform;
}

export function fileName(program: string, { os }: Platform): string {
  return os === "windows" ? `${program}.exe` : program;
}

/** It has no version in it, so that an address such as GitHub's `releases/latest/download` keeps working. */
export function archiveName({ os, arch }: Platform): string {
  return `trueup-${os}-${arch}.${os === "windows" ? "zip" : "tar.gz"}`;
}
