import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { describeInventory, formatInventory } from "../../../src/ansible/inventory/describe.js";
import { inventoryFromText } from "../../../src/ansible/inventory/load.js";
import { InputError } from "../../../src/util/errors.js";
import { quote } from "../../../src/util/shell.js";
import { hostOf, names } from "./project.js";

const SEEDED = { seed: 5, numRuns: 500 };
const varsOf = (text: string) => hostOf(inventoryFromText(text)).vars;

describe("host entries", () => {
  it.each([
    ["n[08:10]", ["n08", "n09", "n10"]],
    ["n[1:5:2].lan", ["n1.lan", "n3.lan", "n5.lan"]],
    ["[a:b]-[:1]x", ["a-0x", "a-1x", "b-0x", "b-1x"]],
    ["2001:db8::1", ["2001:db8::1"]],
    ["2001:db8::", ["2001:db8::"]],
  ])("%s", (entry, expected) => {
    expect(names(inventoryFromText(entry).hosts)).toEqual(expected);
  });

  it.each(["n:2222", "n[1:2]:2222", "[2001:db8::1]:2222"])("reads the port of %s", (entry) => {
    expect(inventoryFromText(entry).hosts[0]?.connection().port).toBe(2222);
  });
});

describe("INI values", () => {
  it.each([
    ["22", 22],
    ["007", "007"],
    ["True", true],
    ["true", "true"],
    ["'22'", "22"],
    ["['a', -1, {'b': None}]", ["a", -1, { b: null }]],
    ["[a, b]", "[a, b]"],
    ["a=b#c", "a=b#c"],
    ["ops # note", "ops"],
    ["'a # b'", "a # b"],
  ])("reads %s in a vars section", (written, expected) => {
    expect(varsOf(`h\n[all:vars]\nx = ${written}`).get("x")).toEqual(expected);
  });

  it("keeps the text of a version, even through a template", () => {
    const vars = varsOf("h v=1.30 w={{v}} printed=v{{v}}");
    expect([vars.get("v"), vars.text("v"), vars.text("w"), vars.get("printed")]).toEqual([1.3, "1.30", "1.30", "v1.3"]);
  });

  it("keeps the text of a password that looks like a number", () => {
    const host = hostOf(inventoryFromText("all:\n  hosts:\n    h: {ansible_password: 0123}"));
    expect(host.credentials().password).toBe("0123");
  });
});

describe("bad input", () => {
  const chain = Array.from({ length: 200 }, (_, at) => `[g${at}:children]\ng${at + 1}\n`).join("");

  it.each([
    ["", /holds no hosts/],
    ["h\n[web", /inventory:2: .* not a section header/],
    ["[web:var]", /inventory:1: unknown kind of section/],
    ["h a='b", /inventory:1: a quote is never closed/],
    ["h a = b", /word 2 .* not key=value/],
    ["[web]\nansible_user=ops", /inventory:2: a host's name is missing/],
    ["h\n[wbe:vars]\na=1", /inventory:2: .*wbe, which is not defined/],
    ["[a:children]\nb\n[b:children]\nc\n[c:children]\na", /contain each other: (\w) > \w > \w > \1/],
    ["n[3:1]", /ends before it starts/],
    ["n[01:100]", /equally long/],
    ["n[1:999][1:999]", /limit of 100000 hosts/],
    [`${chain}[g200]\nh`, /deeper than the limit of 100/],
    ["web:\n  hosts:\n    - h", /inventory:2: `hosts` of web must be a map, not a list/],
    ["plugin: aws_ec2", /plugin aws_ec2 runs only inside Ansible/],
    ["h ansible_port=ssh", /inventory:1: ansible_port of h is "ssh", not a port/],
    ["h ansible_become=maybe", /not true or false/],
  ])("case %#", (text, message) => {
    expect(() => describeInventory(inventoryFromText(text))).toThrow(message);
  });

  it("warns of what would silently have no effect", () => {
    expect(inventoryFromText("web:\n  host: x\n  hosts:\n    h: {Ansible_User: a}").warnings).toEqual([
      expect.stringMatching(/^inventory:2: host is skipped/),
      "inventory:4: Ansible_User has no effect; write ansible_user",
    ]);
  });
});

describe("patterns", () => {
  const inventory = inventoryFromText("lone\n[cp]\nc[1:2]\n[web]\nw[1:4]\n[rack]\nc1\nw1\n[empty]");

  it.each([
    ["web:cp", "w1 w2 w3 w4 c1 c2"],
    ["!rack, cp", "c2"],
    ["!web:!cp", "lone"],
    ["web:&rack", "w1"],
    ["web[1:2]:cp[-1]", "w2 w3 c2"],
    ["web[2:]", "w3 w4"],
    ["?1", "c1 w1"],
    ["~w[12]$", "w1 w2"],
    ["ungrouped,empty", "lone"],
  ])("%s", (pattern, expected) => {
    expect(names(inventory.match(pattern)).join(" ")).toBe(expected);
  });

  it("knows extra groups, and refuses a misspelt exclusion", () => {
    const extra = new Map([["picked", ["w4", "c1"]]]);
    expect(names(inventory.match("picked:!empty", extra))).toEqual(["w4", "c1"]);
    expect(() => inventory.match("picked:!rakc", extra)).toThrow("rakc matches no host or group");
  });

  it("confines a description, and refuses a limit that matches nothing", () => {
    expect(describeInventory(inventory, "w1").groups).toEqual({ web: ["w1"], rack: ["w1"] });
    for (const limit of ["empty", ""]) expect(() => describeInventory(inventory, limit)).toThrow(InputError);
  });
});

it("formats a table without control codes", () => {
  const table = formatInventory(describeInventory(inventoryFromText("[g]\nh ansible_user=\u001b[2J\nother")));
  expect(table.split("\n")).toEqual([
    "HOST   CONNECTION  ADDRESS  USER       GROUPS",
    "h      ssh         h        \\u001b[2J  g",
    "other  ssh         other    -          g",
    "",
    "2 hosts in 1 group",
  ]);
});

it("reads 5,000 hosts whose templates refer to one another", () => {
  const text = "[w]\nw[1:5000]\n[w:vars]\nansible_user={{ hostvars[groups.w[-1]].inventory_hostname }}";
  const hosts = Object.values(describeInventory(inventoryFromText(text)).hosts);
  expect(hosts.filter(({ user }) => user === "w5000")).toHaveLength(5000);
});

describe("properties", () => {
  it("any text is read, or refused with an InputError", () => {
    const pieces = [..."[]:=#;'\"\\\n\n\t {}&*!-,01ah", "all", ":vars", ":children", "hosts:", "  ", "{{", "<<: "];
    const texts = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 30, size: "max" });
    fc.assert(
      fc.property(texts, fc.constantFrom("", "h ansible_user=", "all:\n "), (text, start) => {
        try {
          describeInventory(inventoryFromText(start + text));
        } catch (error) {
          expect(error).toBeInstanceOf(InputError);
        }
      }),
      { ...SEEDED, numRuns: 5000 },
    );
  });

  it("a quoted value on a host line comes back whole", () => {
    fc.assert(
      fc.property(fc.string(), (text) => {
        expect(varsOf(`h x=${quote(`v${text}`)} y=1`).raw("x")).toBe(`v${text}`);
      }),
      SEEDED,
    );
  });

  it("INI and YAML give the same hosts, whatever they are named", () => {
    const name = fc.oneof(
      fc.stringMatching(/^[a-z][a-z0-9.-]{0,8}$/),
      fc.constantFrom("__proto__", "constructor", "no"),
    );
    fc.assert(
      fc.property(fc.uniqueArray(name, { minLength: 1 }), fc.integer({ min: 1, max: 65535 }), (hosts, port) => {
        const ini = `[g]\r\n${hosts.map((host) => `${host}\tansible_port=${port}\r\n`).join("")}`;
        const yaml = `g:\n  hosts:\n${hosts.map((host) => `    ${host}: {ansible_port: ${port}}\n`).join("")}`;
        const description = describeInventory(inventoryFromText(ini));
        expect(Object.keys(description.hosts)).toEqual(hosts);
        expect(JSON.stringify(describeInventory(inventoryFromText(yaml)))).toBe(JSON.stringify(description));
      }),
      { ...SEEDED, numRuns: 100 },
    );
  });
});
