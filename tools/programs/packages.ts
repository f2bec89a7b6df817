/** A file among a maker's release downloads. */
export interface Download {
  readonly url: string;
  /** Holds the file's SHA-256, alone or in `sha256sum` lines. */
  readonly checksums: string;
  readonly program: string;
  /** The program's path in the file, if that is a .tar.gz. */
  readonly member?: string;
}

/** Programs that are found or installed together. */
export interface Package {
  readonly name: string;
  readonly version: string;
  /** Each program, with the arguments that make it print its version. */
  readonly programs: Readonly<Record<string, readonly string[]>>;
  /** What those print when a copy on PATH will do. */
  readonly accepts: RegExp;
  /** Added to the names of its programs, where another package has the same ones. */
  readonly suffix?: string;
  readonly conda: readonly string[];
  /** For Go's names of a system and a processor. Absent if its makers publish no checksums. */
  readonly downloads?: (os: string, arch: string) => readonly Download[];
  readonly linuxOnlyDownloads?: boolean;
}

const KUBERNETES_VERSION = "1.34.3";

const GITHUB = "https://github.com";

function kubernetes(version: string): Package {
  if (!/^\d+\.\d+\.\d+$/.test(version)) {
    throw new Error(
      `TRUEUP_KUBERNETES_VERSION is "${version}". Give a full version, such as ${KUBERNETES_VERSION}.`,
    );
  }
  // A kubectl with no server beside it is never even run: it may be a wrapper that picks its version by
  // asking the user's own cluster.
  const programs = {
    "kube-apiserver": ["--version"],
    "kube-controller-manager": ["--version"],
    kubectl: ["version", "--client"],
  };
  return {
    name: "kubernetes",
    version,
    programs,
    accepts: new RegExp(`^(Kubernetes|Client Version:) v${version.replaceAll(".", "\\.")}$`, "m"),
    conda: [`kubernetes-server=${version}`, `kubernetes-client=${version}`],
    downloads: (os, arch) =>
      Object.keys(programs).map((program) => {
        const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${program}`;
        return { program, url, checksums: `${url}.sha256` };
      }),
    linuxOnlyDownloads: true,
  };
}

/** conda-forge's newest etcd refuses to run on Arm, so downloads take a later one. */
function etcd(condaVersion: string, version: string): Package {
  return {
    name: "etcd",
    version: `${condaVersion}-or-${version}`,
    programs: { etcd: ["--version"] },
    // --unsafe-no-fsync came with 3.4.10.
    accepts: /^etcd Version: 3\.(4\.[1-9]\d|[5-9]\.)/,
    conda: [`etcd=${condaVersion}`],
    downloads: (os, arch) => {
      const release = `${GITHUB}/etcd-io/etcd/releases/download/v${version}`;
      const name = `etcd-v${version}-${os}-${arch}`;
      return [
        {
          program: "etcd",
          url: `${release}/${name}.tar.gz`,
          checksums: `${release}/SHA256SUMS`,
          member: `${name}/etcd`,
        },
      ];
    },
    linuxOnlyDownloads: true,
  };
}

function kustomize(version: string): Package {
  return {
    name: "kustomize",
    version,
    programs: { kustomize: ["version"] },
    accepts: /^v5\./,
    conda: [`kustomize=${version}`],
    downloads: (os, arch) => {
      const release = `${GITHUB}/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv${version}`;
      const url = `${release}/kustomize_v${version}_${os}_${arch}.tar.gz`;
      return [{ program: "kustomize", url, checksums: `${release}/checksums.txt`, member: "kustomize" }];
    },
  };
}

function helm(version: string, suffix = ""): Package {
  return {
    name: `helm${suffix}`,
    suffix,
    version,
    programs: { helm: ["version", "--short"] },
    accepts: new RegExp(`^v${Number.parseInt(version, 10)}\\.`),
    conda: [`kubernetes-helm=${version}`],
    downloads: (os, arch) => {
      const url = `https://get.helm.sh/helm-v${version}-${os}-${arch}.tar.gz`;
      return [{ program: "helm", url, checksums: `${url}.sha256sum`, member: `${os}-${arch}/helm` }];
    },
  };
}

function actionlint(version: string): Package {
  return {
    name: "actionlint",
    version,
    programs: { actionlint: ["-version"] },
    accepts: /^v?1\.([7-9]|\d\d)\./,
    conda: [`actionlint=${version}`],
    downloads: (os, arch) => {
      const stem = `${GITHUB}/rhysd/actionlint/releases/download/v${version}/actionlint_${version}`;
      return [
        {
          program: "actionlint",
          url: `${stem}_${os}_${arch}.tar.gz`,
          checksums: `${stem}_checksums.txt`,
          member: "actionlint",
        },
      ];
    },
  };
}

function sops(version: string): Package {
  return {
    name: "sops",
    version,
    // Without the first flag, it asks the network for its latest version.
    programs: { sops: ["--disable-version-check", "--version"] },
    accepts: /^sops 3\./,
    conda: [`go-sops=${version}`],
    downloads: (os, arch) => {
      const stem = `${GITHUB}/getsops/sops/releases/download/v${version}/sops-v${version}`;
      return [{ program: "sops", url: `${stem}.${os}.${arch}`, checksums: `${stem}.checksums.txt` }];
    },
  };
}

function age(version: string): Package {
  return {
    name: "age",
    version,
    programs: { "age-keygen": ["--version"] },
    // conda-forge's build does not know its version.
    accepts: /^(v?1\.|\(devel\))/,
    conda: [`age=${version}`],
  };
}

export function pinnedPackages(kubernetesVersion = KUBERNETES_VERSION): readonly Package[] {
  return [
    etcd("3.4.16", "3.5.21"),
    kubernetes(kubernetesVersion),
    kustomize("5.8.1"),
    helm("4.2.0"),
    helm("3.19.0", "3"),
    sops("3.13.1"),
    age("1.3.1"),
    actionlint("1.7.12"),
  ];
}
