import { connectionError, type Endpoint } from "./endpoint.js";
import { isPasted, readText } from "./load.js";
import type { PemSource } from "./parse.js";

/** Reads a file that a kubeconfig or a flag names. */
export function readNamedFile(target: Endpoint, field: string, file: string): string {
  try {
    return readText(file);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw connectionError(
      target,
      isPasted(file)
        ? `${field} takes a file's path, not its content`
        : `cannot read ${field} ${file} (${code})`,
    );
  }
}

export function readPem(target: Endpoint, field: string, source: PemSource): string {
  if (source.file && source.data) {
    throw connectionError(target, `both ${field} and ${field}-data are set; remove one`);
  }
  const pem = source.file
    ? readNamedFile(target, field, source.file)
    : Buffer.from(source.data ?? "", "base64").toString();
  if (pem.includes("-----BEGIN ")) return pem;
  throw connectionError(
    target,
    source.file ? `${field} ${source.file} is not a PEM file` : `${field}-data is not a PEM file in base64`,
  );
}
