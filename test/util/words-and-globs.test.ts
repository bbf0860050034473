import { expect, it } from "vitest";
import { globMatcher, matchesSshPatterns } from "../../src/util/glob.js";
import { nearest } from "../../src/util/nearest.js";
import { splitWords } from "../../src/util/shell-words.js";

it.each([
  [String.raw`a\ b "c \" \n" '' 'd\'`, ["a b", String.raw`c " \n`, "", "d\\"]],
  [String.raw`pa$"s" $'\n' $HOME #x`, ["pa$s", String.raw`$\n`, "$HOME", "#x"]],
  ["a 'b", undefined],
  ["a\\", undefined],
])("splits %s as Python's shlex does", (text, words) => {
  expect(splitWords(text)).toEqual(words);
});

it.each([
  ["w[1-3]*", "w2.example", true],
  ["w[!1]", "w1", false],
  ["w[^1]", "w1", true],
  ["*", "zone/a", true],
  ["*", ".a", true],
  ["w{1,2}*", "w1", false],
  ["+(w)*", "w", false],
  ["w[3-1]", "w2", false],
])("matches %s against %s as Python's fnmatch does", (pattern, name, fits) => {
  expect(globMatcher(pattern)(name)).toBe(fits);
});

it.each([
  [["[10.0.0.?]:22*"], "[10.0.0.1]:2222", true],
  [["w[12]*"], "w1", false],
  [["W*"], "w1", true],
  [["*", "!w?"], "w1", false],
  [["!w2"], "w1", false],
])("matches %j against %s as OpenSSH does", (patterns, name, fits) => {
  expect(matchesSshPatterns(patterns, name)).toBe(fits);
});

it("takes a swap for one slip, and two wrong letters in a short name for another name", () => {
  expect(["sehll", "fail"].map((name) => nearest(name, ["shell", "file"]))).toEqual(["shell", undefined]);
});
