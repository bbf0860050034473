import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { quote, sh } from "../../src/util/shell.js";

const SHELLS = ["/bin/sh", "/bin/dash", "/bin/bash"].filter((shell) => existsSync(shell));
const SPECIAL = [..."'\"\\`$!*?[]{}()<>|&;#~=%, \t\n\r-a0", "$HOME", "${x}", "$(echo x)", "'\\''"];
const seeded = { seed: 20_251, numRuns: 60 };

const word = fc
  .oneof(
    fc.string({ unit: fc.constantFrom(...SPECIAL) }),
    fc.string({ unit: "binary" }),
    fc.string({ unit: "binary-ascii" }),
  )
  .map((text) => text.replaceAll("\0", ""));
const words = fc.array(word, { maxLength: 20 });

describe.each(SHELLS)("under %s", (shell) => {
  const run = (input: string) => execFileSync(shell, { input, encoding: "utf8", env: { LC_ALL: "C", HOME: "/home" } });
  const printed = (script: string) => run(script).split("\0").slice(1, -1);

  it("quotes any text as one word", () => {
    fc.assert(
      fc.property(words, (texts) => {
        expect(printed(`printf '%s\\0' first ${texts.map(quote).join(" ")}`)).toEqual(texts);
      }),
      seeded,
    );
  });

  it("inserts a value as one word, and a list as a word each", () => {
    fc.assert(
      fc.property(word, words, fc.integer(), (text, list, number) => {
        expect(printed(sh`printf '%s\0' first ${text} ${list} ${number}`.text)).toEqual([text, ...list, `${number}`]);
      }),
      seeded,
    );
  });

  it("keeps a value whole through an assignment, a nested script and a second shell", () => {
    fc.assert(
      fc.property(word, (text) => {
        const inner = sh`value=${text}; printf '%s\0' first "\${value}"`;
        expect(printed(sh`{ ${inner}; }`.text)).toEqual([text]);
        expect(printed(sh`${shell} -c ${inner.text}`.text)).toEqual([text]);
      }),
      seeded,
    );
  });
});

it("leaves plain words readable, but not ones that a shell would act on", () => {
  expect(["/etc/kubernetes", "", "~", "a=b"].map(quote)).toEqual(["/etc/kubernetes", "''", "'~'", "'a=b'"]);
});

it("refuses a NUL byte", () => {
  expect(() => quote("a\0b")).toThrow("NUL");
});
