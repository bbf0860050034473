import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { InputError, messageOf } from "./errors.js";

export const MAX_FILE_BYTES = 16 * 1024 * 1024;
const CHUNK_BYTES = 64 * 1024;

const REASONS: Record<string, string> = {
  ENOENT: "no such file",
  ENOTDIR: "no such file",
  EACCES: "permission denied",
  EISDIR: "it is a directory, not a file",
  ELOOP: "its symbolic links form a loop",
};

/** Reads a text file however it was saved: UTF-8 or UTF-16, with or without a byte order mark, any line ending. */
export function readText(path: string, shownAs: string = path): string {
  return decodeText(readBytes(path, shownAs), shownAs);
}

export function readBytes(path: string, shownAs: string = path): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    if (fstatSync(descriptor).size > MAX_FILE_BYTES) throw tooLarge(shownAs);
    // A pipe has no size, so the limit is checked while reading too.
    const chunks: Buffer[] = [];
    for (let total = 0; total <= MAX_FILE_BYTES; ) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      const length = readSync(descriptor, chunk);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, length));
      total += length;
    }
    throw tooLarge(shownAs);
  } catch (error) {
    if (error instanceof InputError) throw error;
    const reason = REASONS[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
    throw new InputError(`${shownAs}: cannot be read: ${reason}`, {
      fix: "Check the path and its permissions.",
      cause: error,
    });
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

export function decodeText(bytes: Uint8Array, shownAs: string): string {
  const text = normalizeText(decode(bytes));
  const nul = text.indexOf("\0");
  if (nul >= 0) {
    throw new InputError(`${shownAs}:${text.slice(0, nul).split("\n").length}: holds a NUL byte, so it is not text`, {
      fix: "Check that this is the right file, and save it as UTF-8.",
    });
  }
  return text;
}

/** Drops byte order marks, also those left inside by joining files, and makes every line end in LF. */
export function normalizeText(text: string): string {
  return text.replace(/^\uFEFF+/gm, "").replace(/\r{1,2}\n|\r/g, "\n");
}

function decode(bytes: Uint8Array): string {
  const encoding = guessEncoding(bytes);
  if (encoding !== "utf-8") return new TextDecoder(encoding).decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    // What is not UTF-8 is nearly always an accented comment saved by a Windows editor.
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

function guessEncoding(bytes: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  // Without a mark, UTF-16 shows as a zero in every other byte.
  const sample = bytes.subarray(0, 512);
  const zeros = (parity: number): number => sample.filter((byte, at) => byte === 0 && at % 2 === parity).length;
  if (zeros(1) > sample.length / 4 && zeros(0) < zeros(1) / 4) return "utf-16le";
  if (zeros(0) > sample.length / 4 && zeros(1) < zeros(0) / 4) return "utf-16be";
  return "utf-8";
}

function tooLarge(shownAs: string): InputError {
  return new InputError(`${shownAs}: larger than the limit of ${MAX_FILE_BYTES / 1024 / 1024} MiB`, {
    fix: "Check that this is the right file, or split it.",
  });
}
