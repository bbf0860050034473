import { expect, it } from "vitest";
import { inventoryFromText } from "../../../src/ansible/inventory/load.js";

const NAME = "ip-10-120-200-101-eu-central-1-compute-internal-worker-pool";

it("gives up a pattern that backtracks without end", () => {
  expect(() => inventoryFromText(NAME).match("~(\\w+-?)+\\.prod")).toThrow(/matching .* takes longer than the limit/);
});

it("gives up a template that runs without end, and still renders the next", () => {
  const endless = "{% for i in range(900000) %}{{ range(900000) | length }}{% endfor %}";
  const { vars } = inventoryFromText(`h\n[all:vars]\nslow="${endless}"\nquick="{{ 6 * 7 }}"`).hosts[0];
  expect(() => vars.get("slow")).toThrow(/inventory:3: cannot render slow for h: it takes longer than the limit/);
  expect(vars.get("quick")).toBe(42);
});
