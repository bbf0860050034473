import { expect, it } from "vitest";
import { describeRule, matches } from "../../src/kube/drain/rules.js";
import { readDrainRules } from "../../src/survey/drain-rules.js";

const read = (value) => readDrainRules({ get: () => value, origin: () => "all.yml:3" });
const pod = { metadata: { namespace: "shop", labels: { app: "web", "example.com/tier": "1" } } };

it.each([
  ["app=web", true],
  [" app == web , example.com/tier ", true],
  ["app in (db, web),!canary", true],
  ["app!=web", false],
  ["app notin (web)", false],
  ["app=web,app=db", false],
  [{ app: "web", "example.com/tier": 1 }, true],
  [{ matchLabels: { app: "db" } }, false],
  [{ matchExpressions: [{ key: "app", operator: "Exists" }] }, true],
  [undefined, true],
])("reads the selector %j", (selector, isMatch) => {
  const rules = read([{ selector, action: "wait" }]);
  expect(matches(rules[0], pod)).toBe(isMatch);
  // A saved plan holds the rules as they were read.
  expect(read(JSON.parse(JSON.stringify(rules)))).toEqual(rules);
});

it("shows a rule as kubectl would write it", () => {
  const [rule] = read([{ namespace: "shop", selector: "app=web,tier!=db,!canary", action: "evict", order: "-5" }]);
  expect(describeRule(rule)).toBe("evict app=web,tier notin (db),!canary in shop, order -5");
});

it.each([
  ["skip", "all.yml:3: kuberoll_drain_rules: expected a list"],
  [[{ action: "skip" }, { action: "drop" }], "rule 2, action: expected evict, wait, skip or delete"],
  [[{ action: "delete", namespaces: "shop" }], /rule 1: .*"namespaces"/],
  [[{ action: "delete", namespace: "shop-*" }], "rule 1, namespace: expected the name of one namespace"],
  [[{ action: "delete", namespace: null }], "rule 1, namespace"],
  [[{ action: "delete", selector: "" }], "rule 1, selector: expected a label selector"],
  [[{ action: "delete", selector: "app: web" }], "rule 1, selector: expected a label selector"],
  [[{ action: "delete", selector: { stable: true } }], "put it in quotes"],
  [[{ action: "evict", order: 1.5 }], "rule 1, order: expected a whole number"],
])("refuses %j", (value, message) => {
  expect(() => read(value)).toThrow(message);
});
