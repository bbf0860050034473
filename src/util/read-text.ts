import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { InputError, messageOf } from "./errors.js";

export const MAX_FILE_BYTES = 16 * 1024 * 1024;
const CHUNK_BYTES = 64 * 1024;

const MARKED_ENCODINGS: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

const REASONS: Record<string, string> = {
  ENOENT: "no such file",
  ENOTDIR: "no such file",
  EACCES: "permission denied",
  EISDIR: "it is a directory, not a file",
  ELOOP: "its symbolic links form a loop",
};

/** What decoding leaves in place of a byte that is not valid. */
export const UNDECODABLE = "\uFFFD";
export const NOT_UTF8 = { message: "holds a byte that is not valid UTF-8", fix: "Save the file as UTF-8." } as const;

/** Reads a file of UTF-8, or of UTF-16 with a byte order mark, with any line ending. */
export function readText(path: string, shownAs: string = path): string {
  return decodeText(readBytes(path, shownAs), shownAs);
}

/** The same for a file whose comments may hold any byte. Whoever uses a value from it must look for UNDECODABLE. */
export function readSourceText(path: string, shownAs: string = path): string {
  return decodeSourceText(readBytes(path, shownAs), shownAs);
}

function readBytes(path: string, shownAs: string = path): Buffer {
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
  return requireDecoded(decodeSourceText(bytes, shownAs), shownAs);
}

export function decodeSourceText(bytes: Uint8Array, shownAs: string): string {
  const encoding = MARKED_ENCODINGS[Buffer.from(bytes.subarray(0, 2)).toString("hex")] ?? "utf-8";
  const text = normalizeText(new TextDecoder(encoding).decode(bytes));
  if (!text.includes("\0")) return text;
  throw new InputError(
    `${shownAs}:${lineOf(text, "\0")}: holds a NUL byte, so it is not text, or is UTF-16 without a byte order mark`,
    { fix: "Check that this is the right file, and save it as UTF-8." },
  );
}

export function requireDecoded(text: string, shownAs: string): string {
  if (!text.includes(UNDECODABLE)) return text;
  throw new InputError(`${shownAs}:${lineOf(text, UNDECODABLE)}: ${NOT_UTF8.message}`, NOT_UTF8);
}

/** Drops byte order marks, also those left inside by joining files, and makes every line end in LF. */
export function normalizeText(text: string): string {
  return text.replace(/^\uFEFF+/gm, "").replace(/\r{1,2}\n|\r/g, "\n");
}

function lineOf(text: string, character: string): number {
  return text.slice(0, text.indexOf(character)).split("\n").length;
}

function tooLarge(shownAs: string): InputError {
  return new InputError(`${shownAs}: larger than the limit of ${MAX_FILE_BYTES / 1024 / 1024} MiB`, {
    fix: "Check that this is the right file, or split it.",
  });
}
