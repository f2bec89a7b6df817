// Plain scalars as go-yaml v2 resolves them, followed by kubectl's trip through JSON.

export type Scalar = null | boolean | number | bigint | string;

function spellings(words: string, value: Scalar): [string, Scalar][] {
  return words.split(" ").map((word) => [word, value]);
}

const WORDS = new Map<string, Scalar>([
  ...spellings("y Y yes Yes YES true True TRUE on On ON", true),
  ...spellings("n N no No NO false False FALSE off Off OFF", false),
  ...spellings("~ null Null NULL", null),
  ...spellings(".nan .NaN .NAN", Number.NaN),
  ...spellings(".inf .Inf .INF +.inf +.Inf +.INF", Number.POSITIVE_INFINITY),
  ...spellings("-.inf -.Inf -.INF", Number.NEGATIVE_INFINITY),
  ["", null],
]);

const SMALL_DECIMAL = /^[1-9]\d{0,14}$/;
const INTEGER = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]*|[1-9]\d*)$/i;
const SIGN_AFTER_PREFIX = /^0b([-+])(?=[01]+$)/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const DOT_FLOAT = /^\.\d+(?:_\d+)*(?:e[-+]?\d+(?:_\d+)*)?$/i;

function isInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

/** The integer that Go's `ParseInt` or `ParseUint` reads with base 0. */
export function integerOf(text: string): bigint | undefined {
  const [, sign, digits] = INTEGER.exec(text.replaceAll("_", "").replace(SIGN_AFTER_PREFIX, "$10b")) ?? [];
  // Leading zeros aside, nothing longer fits in 64 bits, and BigInt is slow on long text.
  if (digits === undefined || digits.replace(/^0[xob]?0*/i, "").length > 64) return undefined;
  const magnitude = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  const value = sign === "-" ? -magnitude : magnitude;
  return isInt64(value) || (sign === "" && value < 2n ** 64n) ? value : undefined;
}

/** JSON prints a whole float without a point, so it comes back as an int64 where it fits. */
export function fromFloat(value: number): number | bigint {
  if (value === 0) return 0;
  if (!Number.isInteger(value) || Number.isSafeInteger(value) || Math.abs(value) > 2 ** 63) return value;
  const whole = BigInt(String(value));
  return isInt64(whole) ? whole : value;
}

export function fromInteger(value: bigint): number | bigint {
  const near = Number(value);
  return Number.isSafeInteger(near) || !isInt64(value) ? near : value;
}

function floatOr(text: string): Scalar {
  const value = Number(text.replaceAll("_", ""));
  return Number.isFinite(value) ? fromFloat(value) : text;
}

/** The value of an unquoted scalar. `.inf` and `.nan` come back as numbers, which JSON cannot hold. */
export function resolvePlain(text: string): Scalar {
  if (text.length <= 5) {
    const word = WORDS.get(text);
    if (word !== undefined) return word;
  }
  const first = text.charAt(0);
  if (first > "9") return text;
  if (first === ".") return DOT_FLOAT.test(text) ? floatOr(text) : text;
  if (first < "0" && first !== "-" && first !== "+") return text;
  if (SMALL_DECIMAL.test(text)) return Number(text);
  const integer = integerOf(text);
  if (integer !== undefined) return fromInteger(integer);
  return FLOAT.test(text.replaceAll("_", "")) ? floatOr(text) : text;
}

/** Go's `%g` with the fewest digits that keep the value. */
export function formatFloat(value: number): string {
  const [digits, power] = value.toExponential().split("e");
  const exponent = Number(power);
  if (exponent >= -4 && exponent < 6) return String(value);
  return `${digits}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}

/** The JSON key that kubectl makes of a scalar, if it makes one. It prints floats with 32 bits. */
export function keyText(value: Scalar, written: string): string | undefined {
  if (value === null) return undefined;
  if (typeof value === "string" || typeof value === "boolean") return String(value);
  const integer = integerOf(written);
  if (integer !== undefined) return isInt64(integer) ? String(integer) : undefined;
  const single = Math.fround(Number(value));
  if (Number.isNaN(single)) return ".nan";
  if (!Number.isFinite(single)) return single > 0 ? ".inf" : "-.inf";
  if (single === 0) return written.startsWith("-") ? "-0" : "0";
  let precision = 1;
  while (Math.fround(Number(single.toPrecision(precision))) !== single) precision++;
  return formatFloat(Number(single.toPrecision(precision)));
}
