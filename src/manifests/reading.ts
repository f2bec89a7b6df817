import { addAbortListener } from "node:events";
import { setImmediate } from "node:timers/promises";
import { inputError, type Problem, TrueupError } from "../core/errors.js";
import { isList } from "../core/objects/json.js";
import type { Manifest, Source } from "../core/objects/object.js";
import { decodeText } from "../core/text.js";
import { encryptedValue, mayBeEncrypted } from "./ciphertext.js";
import type { Decrypted } from "./decrypt/documents.js";
import { count, fullBudget, LIMITS, TOO_LARGE } from "./limits.js";
import { collectObjects, type Sink } from "./objects.js";
import type { Host } from "./source.js";
import type { Substitution } from "./substitute/substitution.js";
import type { YamlOptions } from "./yaml/build.js";
import { type Document, documentsOf, problemOf } from "./yaml/parse.js";
import { type Piece, splitStream } from "./yaml/split.js";

/** How long parsing may keep the event loop from requests that are already under way. */
const TURN_MS = 4;

/** A limit on the whole input is passed, so nothing more is read. */
class Exhausted extends Error {}

interface ExpectedFile {
  readonly identity: string;
  readonly message: string;
  /** A file that is not read is an error, and not only a warning. */
  readonly fatal: boolean;
}

interface TextOptions {
  /** A program has written the text, so it may differ from what sops encrypted. */
  readonly rendered?: boolean;
  /** A document may be a plain list of objects, as generators print. */
  readonly lists?: boolean;
}

/** What one run has read so far, and what it has found wrong. */
export class Reading implements Sink {
  readonly manifests: Manifest[] = [];
  readonly warnings: Problem[] = [];
  /** The sources that gave no text at all, as a command does that fails before it prints. */
  readonly emptySources: string[] = [];
  /** The real path of each file that was read. */
  readonly files: string[] = [];
  private readonly problems: Problem[] = [];
  private readonly seen = new Set<string>();
  private readonly expected: (readonly ExpectedFile[])[] = [];
  /** The first encrypted file that is not parsed yet and every file after it, since objects keep their order. */
  private readonly queued: (() => Promise<void>)[] = [];
  private readonly budget = fullBudget();
  private turnStart = performance.now();

  /** Without a `host` to run sops on, nothing is decrypted. */
  constructor(
    private readonly signal?: AbortSignal,
    private readonly host?: Host,
    readonly substitution?: Substitution,
  ) {}

  add(manifest: Manifest): void {
    const encrypted = encryptedValue(manifest);
    if (encrypted) this.problem(encrypted);
    if (this.manifests.push(manifest) <= LIMITS.objects) return;
    this.stop(
      `more than the limit of ${count(LIMITS.objects)} objects; split them into several stacks`,
      manifest.source,
    );
  }

  /** How many objects and problems there are so far. */
  get count(): number {
    return this.manifests.length + this.problems.length;
  }

  problem(problem: Problem): void {
    if (this.problems.push(problem) >= LIMITS.problems)
      this.stop(`stopped after ${count(LIMITS.problems)} problems`);
  }

  warn(warning: Problem): void {
    if (this.warnings.length < LIMITS.problems) this.warnings.push(warning);
  }

  /** True once for each identity, so that what is given twice is read once. */
  isNew(identity: string): boolean {
    return !this.seen.has(identity) && Boolean(this.seen.add(identity));
  }

  /** Files that some source must read, or else the first that none has read is a problem. */
  expect(files: readonly ExpectedFile[]): void {
    this.expected.push(files);
  }

  /** Counts bytes before they are read. */
  charge(bytes: number, file: string): void {
    this.budget.bytes -= bytes;
    if (this.budget.bytes < 0) this.stop(`${file}: ${TOO_LARGE}`);
  }

  async gather(stream: AsyncIterable<Uint8Array>, file: string): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    const drain = async (): Promise<void> => {
      for await (const chunk of stream) {
        this.signal?.throwIfAborted();
        this.charge(chunk.length, file);
        chunks.push(chunk);
      }
    };
    // An interrupt must also end the wait for a pipe that stays silent.
    let listener: Disposable | undefined;
    await new Promise((done, fail) => {
      listener = this.signal && addAbortListener(this.signal, () => fail(this.signal?.reason));
      drain().then(done, fail);
    }).finally(() => listener?.[Symbol.dispose]());
    return Buffer.concat(chunks);
  }

  /** Takes what a source has fetched through the other steps: decrypt, parse and substitute. */
  async parse(bytes: Uint8Array, file: string, options?: TextOptions): Promise<void> {
    await this.parseQueued();
    const text = decodeText(bytes, file);
    await this.collect(text, file, this.decrypt(text, file, options), options);
  }

  /** The same without waiting for sops, so that it can decrypt the next files meanwhile. `parseQueued` ends it. */
  async queue(bytes: Uint8Array, file: string): Promise<void> {
    const text = decodeText(bytes, file);
    const decrypting = this.decrypt(text, file);
    if (!decrypting && this.queued.length === 0) return this.collect(text, file, undefined);
    // A failure is reported when the file has its turn.
    decrypting?.catch(() => {});
    this.queued.push(() => this.collect(text, file, decrypting));
  }

  async parseQueued(): Promise<void> {
    for (const collect of this.queued.splice(0)) await collect().catch((error) => this.absorb(error));
  }

  foundEmpty(source: string): void {
    this.emptySources.push(source);
    this.warn({ message: `${source} is empty; did the command that writes it fail?` });
  }

  parsePiece(piece: Piece, file: string, sink: Sink, options?: YamlOptions): void {
    this.eachDocument(
      piece,
      file,
      ({ value, position }) => collectObjects(value, file, position, sink),
      options,
    );
  }

  eachDocument(piece: Piece, file: string, visit: (document: Document) => void, options?: YamlOptions): void {
    const warn = (message: string, line: number): void => this.warn({ message, source: { file, line } });
    try {
      for (const document of documentsOf(piece, this.budget, warn, options)) visit(document);
    } catch (error) {
      this.problem(problemOf(error, piece, file));
    }
    this.charge(0, file);
    if (this.budget.values < 0) {
      this.stop(
        `more than the limit of ${count(LIMITS.values)} values; split the input into several stacks`,
        { file, line: piece.line },
      );
    }
  }

  turnIsOver(): boolean {
    return performance.now() - this.turnStart > TURN_MS;
  }

  async pause(): Promise<void> {
    await setImmediate();
    this.signal?.throwIfAborted();
    this.turnStart = performance.now();
  }

  /** Notes an input error and goes on, so that all of them are reported together. */
  absorb(error: unknown): void {
    if (!(error instanceof TrueupError) || error.code !== "input") throw error;
    for (const problem of error.problems) this.problem(problem);
  }

  /** Throws every problem so far, if there is one. `error` is what ended the reading early. */
  finish(error?: unknown): void {
    if (error !== undefined && !(error instanceof Exhausted)) throw error;
    for (const files of error === undefined ? this.expected : []) {
      const unread = files.find(({ identity }) => !this.seen.has(identity));
      if (unread) (unread.fatal ? this.problems : this.warnings).push({ message: unread.message });
    }
    if (this.problems.length > 0) throw inputError(this.problems);
  }

  private decrypt(
    text: string,
    file: string,
    { rendered }: TextOptions = {},
  ): Promise<Decrypted> | undefined {
    const { host } = this;
    if (!host || !mayBeEncrypted(text)) return undefined;
    return import("./decrypt/documents.js").then(({ decrypt }) =>
      decrypt(text, file, host, this, { rendered }),
    );
  }

  private async collect(
    text: string,
    file: string,
    decrypting: Promise<Decrypted> | undefined,
    { lists }: TextOptions = {},
  ): Promise<void> {
    if (!/\S/.test(text)) this.foundEmpty(file);
    const decrypted = decrypting && (await decrypting);
    const sink: Sink = {
      add: (manifest) => this.substitute(decrypted?.asSensitive(manifest) ?? manifest),
      problem: (problem) => this.problem(problem),
    };
    const collect = ({ value, position }: Document): void => {
      for (const each of lists && isList(value) ? value : [value]) collectObjects(each, file, position, sink);
    };
    if (decrypted) {
      for (const document of decrypted.documents) collect(document);
      return;
    }
    for (const piece of splitStream(text)) {
      this.eachDocument(piece, file, collect);
      if (this.turnIsOver()) await this.pause();
    }
  }

  private substitute(manifest: Manifest): void {
    if (this.substitution) this.substitution.inManifest(manifest, this);
    else this.add(manifest);
  }

  private stop(message: string, source?: Source): never {
    this.problems.push(source ? { message, source } : { message });
    throw new Exhausted();
  }
}
