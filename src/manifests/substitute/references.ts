// `${NAME}` in a text. Only declared names count, so scripts and dashboards keep their own.
import { inputError } from "../../core/errors.js";

export type Scalar = string | number | boolean;

export interface Variable {
  /** As it was typed, for use within a longer text. */
  readonly text: string;
  /** What a value that is only the reference becomes. */
  readonly value: Scalar;
  readonly sensitive?: boolean;
}

export type Variables = ReadonlyMap<string, Variable>;

export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;
const REFERENCE = /\$(\$?)\{([A-Za-z_]\w*)\}/g;

export function referenceTo(name: string): string {
  return `\${${name}}`;
}

/** The names that a text refers to, declared or not. */
export function namesIn(text: string): string[] {
  return [...text.matchAll(REFERENCE)].flatMap(([, escaped, name = ""]) => (escaped ? [] : name));
}

/** Whether substituting would change the text. */
export function mentions(text: string, variables: Variables): boolean {
  return [...text.matchAll(REFERENCE)].some(([, , name = ""]) => variables.has(name));
}

/** One pass, so a reference within a variable's value stays as it is. */
export function substituteText(text: string, variables: Variables, onUse?: (name: string) => void): string {
  return text.replace(REFERENCE, (whole, escaped: string, name: string) => {
    const variable = variables.get(name);
    if (!variable) return whole;
    if (escaped) return whole.slice(1);
    onUse?.(name);
    return variable.text;
  });
}

/** For a setting that is printed, stored or given to a program as an argument. */
export function substituteSetting(
  setting: string,
  text: string,
  variables: Variables,
  onUse?: (name: string) => void,
): string {
  const result = substituteText(text, variables, (name) => {
    if (variables.get(name)?.sensitive)
      throw inputError(`${name} is sensitive, so it cannot stand in ${setting}, which is shown`);
    onUse?.(name);
  });
  if (result === "" && text !== "") throw inputError(`${setting} is empty, since ${text} is`);
  return result;
}
