import { truncateSync } from "node:fs";
import { expect, it } from "vitest";
import { MAX_FILE_BYTES, readText } from "../../src/util/read-text.js";
import { project } from "../ansible/inventory/project.js";

const TEXT = "# café\n[web]\nh\n";
const utf16 = (text: string) => Buffer.from(text, "utf16le");

it.each([
  ["UTF-8 with a mark", Buffer.from(`\uFEFF${TEXT}`)],
  ["CRLF", Buffer.from(TEXT.replaceAll("\n", "\r\n"))],
  ["CR", Buffer.from(TEXT.replaceAll("\n", "\r"))],
  ["UTF-16LE with a mark", utf16(`\uFEFF${TEXT}`)],
  ["UTF-16BE with a mark", utf16(`\uFEFF${TEXT}`).swap16()],
])("reads %s", (_, file) => {
  expect(readText(`${project({ file }).cwd}/file`)).toBe(TEXT);
});

it.each([
  ["Windows-1252", Buffer.from(TEXT, "latin1"), /file:1: holds a byte that is not valid UTF-8/],
  ["UTF-16 with no mark", utf16(TEXT), /file:1: .*UTF-16 without a byte order mark/],
])("does not guess at %s", (_, file, message) => {
  expect(() => readText(`${project({ file }).cwd}/file`)).toThrow(message);
});

it("names the file and the cause", () => {
  const { cwd } = project({ binary: "some text\nthen \0", huge: "" });
  truncateSync(`${cwd}/huge`, MAX_FILE_BYTES + 1);
  expect(() => readText(`${cwd}/absent`)).toThrow(/absent: cannot be read: no such file/);
  expect(() => readText(cwd)).toThrow(/is a directory/);
  expect(() => readText(`${cwd}/binary`)).toThrow(/binary:2: holds a NUL byte/);
  expect(() => readText(`${cwd}/huge`)).toThrow(/limit of 16 MiB/);
});
