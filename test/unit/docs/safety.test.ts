// The page names the test that holds each promise, so renaming or removing one has to change the page too.
import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const fromRoot = (path) => new URL(`../../../${path}`, import.meta.url);

/** The page's citations, written `` `file`: "name", "name" `` or, in the Test column, as a file alone. */
function citations(page) {
  const cells = [...page.matchAll(/^\| Promise .*\n.*\n((?:\|.*\n)+)/gm)].flatMap(([, rows]) =>
    rows
      .trim()
      .split("\n")
      .map((row) => row.split("|").at(-2)),
  );
  const prose = page.replace(/^\|.*\n/gm, "");
  const found = [
    ...cells.flatMap((cell) => [...cell.matchAll(/(?<!for )`([\w/-]+)`(?::((?:,? "[^"]+")+))?/g)]),
    ...prose.matchAll(/`([\w/-]+)`:((?:,?\s"[^"]+")+)/g),
  ];
  return found.map(([, file, names = ""]) => ({
    file: `${file.includes("/") ? "" : "test/cluster/safety/"}${file}.test.ts`,
    names: [...names.matchAll(/"([^"]+)"/g)].map(([, name]) => name.replace(/\s+/g, " ")),
  }));
}

/** The title of a test or a suite is the string that stands between a bracket and a function. */
function titlesIn(file) {
  const source = readFileSync(fromRoot(file), "utf8");
  const calls = source.matchAll(/(?<!\.skip|\.todo)\(\s*(["'`])((?:(?!\1).)+)\1,\s*(?:async\s*)?\(/g);
  return [...calls].map(([, , title]) => title);
}

function missingFrom(page) {
  return citations(page).flatMap(({ file, names }) => {
    if (!existsSync(fromRoot(file))) return file;
    const titles = titlesIn(file);
    return names.filter((name) => !titles.some((title) => title.includes(name)));
  });
}

test("every test that the safety page names exists", () => {
  const page = readFileSync(fromRoot("docs/safety.md"), "utf8");
  expect(missingFrom(page)).toEqual([]);
  // A citation in another form would go unchecked.
  const quoted = page.match(/(?<=(?:`:|",)\s)"[^"]+"/g);
  expect(citations(page).flatMap(({ names }) => names)).toHaveLength(quoted?.length ?? -1);
});

test("a missing file, a missing name and a name that is no title are all found", () => {
  const tests = '`absent`; `lock`: "in 50 races", "in 51 races", "lb.invalid"';
  expect(missingFrom(`| Promise | Test |\n| - | - |\n| A promise | ${tests} |\n`)).toEqual([
    "test/cluster/safety/absent.test.ts",
    "in 51 races",
    "lb.invalid",
  ]);
});
