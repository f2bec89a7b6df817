// macOS kills a program whose signature does not match it, and several releases of Bun have written such a one.
// The layout is that of XNU's mach-o/loader.h and kern/cs_blobs.h.
import { createHash } from "node:crypto";

const HEADER_BYTES = 32;
const LC_CODE_SIGNATURE = 0x1d;
const SIGNATURE_COMMAND_BYTES = 16;
const CODE_DIRECTORY_SLOT = 0;

/** Where each load command begins. */
function loadCommands(file: Buffer): number[] {
  const starts: number[] = [];
  for (let at = HEADER_BYTES; starts.length < file.readUInt32LE(16); at += file.readUInt32LE(at + 4))
    starts.push(at);
  return starts;
}

const signatureCommand = (file: Buffer): number | undefined =>
  loadCommands(file).find((at) => file.readUInt32LE(at) === LC_CODE_SIGNATURE);

function codeDirectory(signature: Buffer): Buffer | undefined {
  for (let index = 0; index < signature.readUInt32BE(8); index++) {
    if (signature.readUInt32BE(12 + index * 8) === CODE_DIRECTORY_SLOT)
      return signature.subarray(signature.readUInt32BE(16 + index * 8));
  }
  return undefined;
}

/** Why a 64-bit Mach-O file's signature does not match its content, if it does not. */
export function signatureFault(file: Buffer): string | undefined {
  const command = signatureCommand(file);
  if (command === undefined) return "it is not signed";
  const end = file.readUInt32LE(command + 8);
  const directory = codeDirectory(file.subarray(end));
  if (!directory) return "its signature has no code directory";
  if (directory.readUInt32BE(32) !== end) return "its signature covers only a part of it";
  const hashes = directory.subarray(directory.readUInt32BE(16));
  const pageBytes = 2 ** directory.readUInt8(39);
  for (let page = 0; page * pageBytes < end; page++) {
    const content = file.subarray(page * pageBytes, Math.min(end, (page + 1) * pageBytes));
    const signed = hashes.subarray(page * 32, (page + 1) * 32);
    if (!createHash("sha256").update(content).digest().equals(signed))
      return `page ${page} does not match its signature`;
  }
  return undefined;
}

/** What `codesign --remove-signature` does. The signature is the last load command, and ends the last segment. */
export function withoutSignature(signed: Buffer): Buffer {
  const command = signatureCommand(signed);
  if (command === undefined) return signed;
  const commands = loadCommands(signed);
  const segment = commands.find((at) => signed.toString("latin1", at + 8, at + 19) === "__LINKEDIT\0");
  if (segment === undefined || command !== commands.at(-1))
    throw new Error("The signature is not at the file's end.");
  const file = Buffer.from(signed.subarray(0, signed.readUInt32LE(command + 8)));
  file.fill(0, command, command + SIGNATURE_COMMAND_BYTES);
  file.writeUInt32LE(commands.length - 1, 16);
  file.writeUInt32LE(command - HEADER_BYTES, 20);
  file.writeBigUInt64LE(BigInt(file.length) - file.readBigUInt64LE(segment + 40), segment + 48);
  return file;
}
