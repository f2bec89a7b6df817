import { expect, test } from "vitest";
import { admitsDeletesOf, mayDeleteAnyName } from "../../../src/core/rules/delete-checks.js";

const DEPLOYMENTS = { group: "apps", plural: "deployments" };

test.each([
  [["DELETE"], ["deployments"], true],
  [["*"], ["*"], true],
  [["CREATE", "DELETE"], ["*/*"], true],
  [["DELETE"], ["deployments/*"], true],
  [["CREATE", "UPDATE"], ["*"], false],
  [["DELETE"], ["deployments/scale", "pods"], false],
])(
  "a webhook or policy for %j of %j looks at the deletes of Deployments: %s",
  (operations, resources, looks) => {
    const rules = [{ apiGroups: ["extensions"], operations, resources }];
    const both = [{ webhooks: [{ rules }] }, { spec: { matchConstraints: { resourceRules: rules } } }];
    expect(both.map((each) => admitsDeletesOf(each, DEPLOYMENTS))).toEqual([looks, looks]);
  },
);

test.each([
  [{}, false, true],
  [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"] }, false, true],
  [{}, true, false],
  [{ resourceNames: ["web"] }, false, false],
  [{ verbs: ["deletecollection"] }, false, false],
  [{ apiGroups: [""] }, false, false],
])("a rule with %j in a review that is incomplete: %s, grants any delete: %s", (more, incomplete, grants) => {
  const resourceRules = [{ verbs: ["delete"], apiGroups: ["apps"], resources: ["deployments"], ...more }];
  expect(mayDeleteAnyName({ status: { incomplete, resourceRules } }, DEPLOYMENTS)).toBe(grants);
});
