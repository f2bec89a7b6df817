import fc from "fast-check";
import { expect, test } from "vitest";
import { planMarkdown, targetsMarkdown } from "../../../src/render/markdown.js";
import { change, field, now, planFullOf, planOf } from "./plans.js";

const GITHUB_LIMIT = 65_536;

/** What is left to be read as Markdown or HTML, by CommonMark's rules for fences and code spans. */
function outsideCode(markdown) {
  return markdown
    .replace(/^(`{3,})\w*\n.*?^ {0,3}\1`* *$/gms, "")
    .replace(/^<details><summary><code>[^<>`\n]*<\/code><\/summary>$|^<\/details>$/gm, "")
    .replace(/(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g, "");
}

function bigPlan(objects) {
  const fields = [field("data.a", { before: "é\n".repeat(50), after: `${"語".repeat(150)}\n`.repeat(50) })];
  const updates = Array.from({ length: objects }, (_, n) =>
    change("update", "ConfigMap", `c${n}`, { fields }),
  );
  return planOf([...updates, change("delete", "Service", "last")]);
}

test("the summary comes first, deletes before the rest, and diffs are folded", async () => {
  const fields = [field("spec.replicas", { before: 1, after: 2 })];
  const plan = planOf([
    change("update", "Deployment", "web", { fields }),
    change("delete", "Service", "old"),
  ]);
  expect((await planMarkdown(plan, now)).split("\n\n")).toEqual([
    "### Stack `shop/web` on `kind-dev` (set)",
    "**1 to update, 1 to delete, 14 unchanged. Nothing was changed.**",
    "```diff\n- Service shop/old\n~ Deployment shop/web\n```",
    "<details><summary><code>Deployment shop/web</code></summary>",
    "```diff\n  spec.replicas   1 → 2\n```",
    "</details>",
  ]);
});

test("backticks, HTML, links and mentions in values stay text", async () => {
  const unit = fc.constantFrom(
    "`",
    "```",
    "\n",
    "\n```\n",
    " ",
    "</details>",
    "<img src=x>",
    "@team",
    "[a](b)",
  );
  const property = fc.asyncProperty(fc.array(unit, { minLength: 1 }), async (units) => {
    const plan = { ...planFullOf(units.join("")), target: units.join("") };
    for (const markdown of [await planMarkdown(plan, now), await targetsMarkdown([plan, plan], now)]) {
      expect(outsideCode(markdown)).not.toMatch(/[<@[`]/);
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 100 });
});

test("a huge plan fits a comment, keeps its deletes, and says what it left out", async () => {
  const markdown = await planMarkdown(bigPlan(3000), now);
  expect(Buffer.byteLength(markdown)).toBeLessThan(GITHUB_LIMIT);
  expect(markdown).toContain("- Service shop/last");
  expect(markdown).toMatch(/… and \d+ more lines.*Left out to fit a comment: \d+ diffs/s);
  expect(outsideCode(markdown)).not.toMatch(/[<`]/);
});

test("fifty targets fit one comment, each with its summary", async () => {
  const plans = Array.from({ length: 50 }, (_, n) => ({ ...bigPlan(10), target: `t${n}` }));
  const markdown = await targetsMarkdown(plans, now);
  expect(Buffer.byteLength(markdown)).toBeLessThan(GITHUB_LIMIT);
  expect(markdown.match(/^t\d+: 10 to update, 1 to delete/gm)).toHaveLength(50);
  expect(markdown.match(/^- Service shop\/last/gm)).toHaveLength(50);
});
