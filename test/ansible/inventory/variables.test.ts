import { expect, it } from "vitest";
import { inventoryFromText } from "../../../src/ansible/inventory/load.js";
import { hostOf } from "./project.js";

const varsOf = (lines: string[], extraVars: string[] = []) =>
  hostOf(
    inventoryFromText(`web:\n  hosts: {h: , other.lan: {id: 7}}\n  vars:\n    ${lines.join("\n    ")}`, { extraVars }),
  ).vars;

it("renders only what is asked for, and names what cannot be", () => {
  const vars = varsOf(["fine: 1", "outer: '{{ inner }}'", "inner: '{{ missing }}'", "broken: '{{ 1 + }}'"]);
  expect(vars.get("fine")).toBe(1);
  expect(vars.get("unset")).toBeUndefined();
  expect(vars.raw("outer")).toBe("{{ inner }}");
  expect(vars.render("{{ outer | default('spare') }}")).toBe("spare");
  expect(() => vars.get("outer")).toThrow(/^inventory:5: cannot render outer for h: missing is undefined, in inner/);
  expect(() => vars.render("{{ broken | default('spare') }}")).toThrow(/expected a value/);
});

it("renders another host's variables as that host", () => {
  const vars = varsOf(["label: '{{ inventory_hostname_short }}-{{ id | default(0) }}-{{ group_names[0] }}'"]);
  expect(vars.render("{{ groups.web | map('extract', hostvars, 'label') | list }}")).toEqual([
    "h-0-web",
    "other-7-web",
  ]);
});

it("refuses cycles, long chains and doubling", () => {
  const chain = (length: number, value: (next: string) => string) =>
    varsOf([...Array.from({ length }, (_, at) => `v${at}: ${value(`"{{ v${at + 1} }}"`)}`), `v${length}: x`]);
  expect(() => varsOf(["a: '{{ b }}'", "b: '{{ a }}'"]).get("a")).toThrow(/refers to itself: a > b > a/);
  expect(() => chain(60, (next) => next).get("v0")).toThrow(/limit of 50/);
  expect(() => chain(40, (next) => (next + next).replace('""', "")).get("v0")).toThrow(/limit/);
  expect(() => chain(40, (next) => `[${next}, ${next}]`).get("v0")).toThrow(/limit/);
});

it("puts play variables between the inventory and -e", () => {
  const base = varsOf(["a: inventory", "b: inventory", "both: '{{ a }} {{ b }}'"], ["b=extra"]);
  expect(base.get("both")).toBe("inventory extra");
  expect(base.withVars({ a: "{{ 'play' }}", b: "play" }).get("both")).toBe("play extra");
});

it("never renders facts or !unsafe text", () => {
  const vars = varsOf(["u: !unsafe '{{ 1 }}{%'", "echo: '{{ out.stdout }}'"]).withFacts({
    out: { stdout: "{{ 7 * 7 }}" },
  });
  expect(vars.render(["{{ echo }}", "<{{ u }}>", vars.raw("u")])).toEqual(["{{ 7 * 7 }}", "<{{ 1 }}{%>", "{{ 1 }}{%"]);
  expect(() => vars.test("{{ out.stdout }}")).toThrow(/must give true or false/);
});

it("reads back a list that a loop printed", () => {
  expect(varsOf([`l: "[{% for n in groups.web %}'{{ n }}',{% endfor %}]"`]).get("l")).toEqual(["h", "other.lan"]);
});

it("reads every form of -e, the last one winning", () => {
  const vars = varsOf(["a: 0"], ["a=1 b='two words' c={{ a | int + 1 }}", '{"d": [1], "a": 5}']);
  expect(["a", "b", "c", "d"].map((name) => vars.get(name))).toEqual([5, "two words", 6, [1]]);
  for (const bad of ["vars.yml", "a='b c"]) expect(() => varsOf(["a: 0"], [bad])).toThrow(/-e takes key=value/);
});

it("runs no program for a lookup", () => {
  expect(() => varsOf(["a: 0"]).render("{{ lookup('pipe', 'true') }}")).toThrow(/`pipe` is not supported/);
});
