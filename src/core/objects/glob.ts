/** What stands between the parts in the text, if the text is these parts with anything between them. */
export function gapsBetween(parts: readonly string[], text: string): string[] | undefined {
  const [first = "", ...rest] = parts;
  if (rest.length === 0) return first === text ? [] : undefined;
  if (!text.startsWith(first)) return undefined;
  const gaps: string[] = [];
  let from = first.length;
  for (const [index, part] of rest.entries()) {
    const at = index === rest.length - 1 ? text.length - part.length : text.indexOf(part, from);
    if (at < from || !text.startsWith(part, at)) return undefined;
    gaps.push(text.slice(from, at));
    from = at + part.length;
  }
  return gaps;
}

/** Each `*` stands for any text. */
export function matchesGlob(glob: string, text: string): boolean {
  return glob.includes("*") ? gapsBetween(glob.split("*"), text) !== undefined : text === glob;
}
