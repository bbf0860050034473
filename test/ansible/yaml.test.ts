import fc from "fast-check";
import { expect, it } from "vitest";
import { stringify } from "yaml";
import { parseYaml } from "../../src/ansible/yaml/parse.js";

const read = (text: string) => parseYaml(text, "f.yml").value;

it("types scalars as Ansible does", () => {
  expect(read("[yes, OFF, y, ~, 010, 08, 0x10, 1_000, 1:30, 1.30, 1e3, 2024-03-01, '1', !!str 1]")).toEqual([
    ...[true, false, "y", null, 8, "08", 16, 1000, 90, 1.3],
    ...["1e3", "2024-03-01", "1", "1"],
  ]);
});

it("merges under a map's own keys, the first source winning", () => {
  expect(read("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b]}")).toContainEqual({ x: 3, y: 1, z: 2 });
});

it("knows lines, written numbers and duplicates", () => {
  const parsed = parseYaml("# note\n- a: 1\n- b:\n    c: 1\n    c: 1.30\n", "f.yml");
  expect([parsed.lineOf([]), parsed.lineOf([1, "b", "c"]), parsed.lineOf([1, "absent"])]).toEqual([2, 5, 3]);
  expect(parsed.textOf([1, "b", "c"])).toBe("1.30");
  expect(parsed.warnings).toEqual(["f.yml:5: duplicate key c replaces the one on line 4"]);
});

it("takes brackets and quotes that go on at any column, as Ansible does", () => {
  const text = `top:\n  script: |\n    x: [\n    y\n  list: [it's, # ]\n"]"\n]\n  quoted: 'a''\nb'\nlast: 1`;
  const parsed = parseYaml(text, "f.yml");
  expect(parsed.value).toEqual({ top: { script: "x: [\ny\n", list: ["it's", "]"], quoted: "a' b" }, last: 1 });
  expect(parsed.lineOf(["last"])).toBe(10);
  expect(() => read("a: [1\nb: 2\nc: 3")).toThrow(/^f.yml:2: not valid YAML/);
});

const doubling = Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`).join("\n");

it.each([
  ["a:\n\tb: 1", /^f.yml:2: .*Tabs/],
  ["a:\n\u00a0\u00a0b: 1", /^f.yml:2: indented with no-break spaces/],
  ["a: 1\nb: {{ c }}", /^f.yml:2: a map or list is used as a key/],
  ["a: 1\n---\nb: 2", /second YAML document/],
  ["a: !secret b", /unknown tag !secret/],
  ["a: &a [*a]", /has no anchor before it/],
  ["[".repeat(100_000), /limit of 100 levels/],
  [`a0: &a0 x\n${doubling}`, /aliases expand past the limit/],
])("refuses case %#", (text, message) => {
  expect(() => read(text)).toThrow(message);
});

it("reads back any data, from block style with CRLF or from JSON", () => {
  const { data } = fc.letrec((tie) => ({
    data: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(fc.string(), fc.integer(), fc.boolean(), fc.constant(null)),
      fc.array(tie("data")),
      fc.dictionary(fc.stringMatching(/^[a-z_]+$/), tie("data")),
    ),
  }));
  fc.assert(
    fc.property(data, (value) => {
      const json = JSON.stringify(value);
      expect(JSON.stringify(read(json))).toBe(json);
      expect(JSON.stringify(read(stringify(value, { version: "1.1" }).replaceAll("\n", "\r\n")))).toBe(json);
    }),
    { seed: 5, numRuns: 200 },
  );
});
