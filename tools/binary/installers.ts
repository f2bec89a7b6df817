// What krew and Homebrew read to install a release.
import { dump } from "js-yaml";
import manifest from "../../package.json" with { type: "json" };
import { fileName, type Platform } from "./platforms.js";

export interface Archive {
  readonly platform: Platform;
  readonly url: string;
  readonly sha256: string;
}

/** Homebrew wants at most 80 characters, and no full stop. */
const SUMMARY = "Make a Kubernetes cluster match a set of manifests";

export function krewManifest(archives: readonly Archive[], homepage: string): string {
  const platforms = archives.map(({ platform, url, sha256 }) => ({
    selector: { matchLabels: { os: platform.os, arch: platform.arch } },
    uri: url,
    sha256,
    bin: fileName("trueup", platform),
  }));
  const { version, description } = manifest;
  const plugin = {
    apiVersion: "krew.googlecontainertools.github.com/v1alpha2",
    kind: "Plugin",
    metadata: { name: "trueup" },
    spec: { version: `v${version}`, homepage, shortDescription: SUMMARY, description, platforms },
  };
  return dump(plugin, { lineWidth: -1 });
}

/** Ruby reads `#{`, `#$` and `#@` in a string as code. */
const rubyString = (text: string): string => JSON.stringify(text).replace(/#(?=[{$@])/g, "\\#");

export function homebrewFormula(archives: readonly Archive[], homepage: string): string {
  const processors = (os: Platform["os"]): string =>
    archives
      .filter(({ platform }) => platform.os === os)
      .flatMap(({ platform, url, sha256 }) => [
        `    on_${platform.arch === "arm64" ? "arm" : "intel"} do`,
        `      url ${rubyString(url)}`,
        `      sha256 "${sha256}"`,
        "    end",
      ])
      .join("\n");
  return `class Trueup < Formula
  desc "${SUMMARY}"
  homepage ${rubyString(homepage)}
  version "${manifest.version}"
  license "${manifest.license}"

  on_macos do
${processors("darwin")}
  end

  on_linux do
${processors("linux")}
  end

  def install
    bin.install "trueup"
    bin.install_symlink "trueup" => "kubectl-trueup"
    prefix.install "THIRD-PARTY.txt"
    generate_completions_from_executable(bin/"trueup", "completion")
  end

  test do
    assert_equal version.to_s, shell_output("#{bin}/trueup --version").strip
  end
end
`;
}
