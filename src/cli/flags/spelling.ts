// kubectl's users spell flags in ways that commander does not read.
import { parseArgs } from "node:util";
import type { Option } from "commander";
import { inputError } from "../../core/errors.js";

export type Token = NonNullable<ReturnType<typeof parseArgs>["tokens"]>[number];

/** Splits words into flags and operands, and refuses nothing. */
export function tokensOf(words: readonly string[], options: readonly Option[]): Token[] {
  const known = options.map((option) => {
    const type = option.required ? "string" : "boolean";
    return [option.name(), { type, ...(option.short && { short: option.short.slice(1) }) }] as const;
  });
  // `-n=shop` is `--namespace=shop`.
  const args = words.map((word) =>
    word.replace(/^-\w(?==)/, (short) => options.find((option) => option.short === short)?.long ?? short),
  );
  return parseArgs({ args, options: Object.fromEntries(known), strict: false, tokens: true }).tokens;
}

/** The last value given for a flag, also on a command line that is wrong. */
export function lastValue(tokens: readonly Token[], name: string): string | undefined {
  return tokens
    .flatMap((token) => (token.kind === "option" && token.name === name ? [token.value] : []))
    .at(-1);
}

interface Respelled {
  readonly words: string[];
  /** From `--flag=true` and `--flag=false`, which commander has no spelling for. */
  readonly switches: Record<string, boolean>;
}

/** An optional value is taken only after `=`, so that `--dry-run prod` does not swallow a target. */
export function respell(tokens: readonly Token[], options: readonly Option[]): Respelled {
  const words: string[] = [];
  const switches: Record<string, boolean> = {};
  for (const token of tokens) {
    if (token.kind !== "option") {
      words.push(token.kind === "positional" ? token.value : "--");
      continue;
    }
    const option = options.find((candidate) => candidate.name() === token.name);
    const value = token.value ?? option?.presetArg;
    if (option && !option.required && !option.optional) {
      switches[option.attributeName()] = isOn(token.rawName, token.value) !== option.negate;
    } else {
      // The value of an unknown flag is dropped, since it may be a credential and the error quotes the word.
      words.push(option && value !== undefined ? `--${token.name}=${value}` : token.rawName);
    }
  }
  return { words, switches };
}

function isOn(flag: string, value = "true"): boolean {
  if (/^(?:true|t|1)$/i.test(value)) return true;
  if (/^(?:false|f|0)$/i.test(value)) return false;
  throw inputError(`${flag} takes true or false after =, not "${value}"`);
}
