import type { generate } from "selfsigned";

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

type Extensions = NonNullable<Parameters<typeof generate>[1]>["extensions"];

async function issue(
  name: string,
  groups: readonly string[],
  extensions: Extensions,
  ca?: KeyPair,
): Promise<KeyPair> {
  const { generate } = await import("selfsigned");
  const subject = [...groups.map((value) => ({ shortName: "O", value })), { shortName: "CN", value: name }];
  const made = await generate(subject, { keyType: "ec", algorithm: "sha256", extensions, ca });
  return { cert: made.cert, key: made.private };
}

export function newAuthority(): Promise<KeyPair> {
  return issue(
    "trueup-local-ca",
    [],
    [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", keyCertSign: true, digitalSignature: true, critical: true },
    ],
  );
}

/** For a server on 127.0.0.1 that is called by this name. */
export function servingCertificate(ca: KeyPair, name = "localhost"): Promise<KeyPair> {
  const altNames = [{ type: 7, ip: "127.0.0.1" } as const, { type: 2, value: name } as const];
  return issue(
    "localhost",
    [],
    [
      { name: "extKeyUsage", serverAuth: true },
      { name: "subjectAltName", altNames },
    ],
    ca,
  );
}

export function clientCertificate(ca: KeyPair, user: string, groups: readonly string[]): Promise<KeyPair> {
  return issue(user, groups, [{ name: "extKeyUsage", clientAuth: true }], ca);
}
