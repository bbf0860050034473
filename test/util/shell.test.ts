import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { quote, scriptsIn, sh } from "../../src/util/shell.js";
import { project } from "../ansible/inventory/project.js";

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
        expect(printed(sh`printf '%s\0' first ${text} ${list} ${number}`)).toEqual([text, ...list, `${number}`]);
      }),
      seeded,
    );
  });

  it("keeps a value whole through an assignment and a second shell", () => {
    fc.assert(
      fc.property(word, (text) => {
        const inner = sh`value=${text}; printf '%s\0' first "$value"`;
        expect(printed(inner)).toEqual([text]);
        expect(printed(sh`${shell} -c ${inner}`)).toEqual([text]);
      }),
      seeded,
    );
  });

  it("gives a script its arguments after the shell's own, and each file that it sources once", () => {
    const { cwd } = project({
      "main.sh": `# Prints its arguments.\n. lib/a.sh\n. lib/b.sh\nprintf '%s\\0' first "$read" "$@"\n`,
      "lib/a.sh": ". lib/b.sh\nread=${read}a\n",
      "lib/b.sh": "read=${read}b\n",
    });
    const script = scriptsIn(pathToFileURL(`${cwd}/`));
    fc.assert(
      fc.property(words, (texts) => {
        const args = [...texts, "\n. lib/a.sh\n# text\n"];
        expect(printed(`set -- own\n${script("main", ...args)}`)).toEqual(["ba", "own", ...args]);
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
