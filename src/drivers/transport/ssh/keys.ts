import { readFileSync } from "node:fs";
import ssh2, { type ParsedKey } from "ssh2";
import { getOrSet } from "../../../util/collections.js";
import type { Questions } from "./questions.js";

const PASSPHRASE_TRIES = 3;

export interface KeyFile {
  path: string;
  /** In SSH's wire format. Known without the passphrase for most files. */
  publicKey: Buffer | undefined;
  /** `foreign` is a key that only the system's ssh can use, such as a FIDO key. */
  state: "ready" | "encrypted" | "foreign" | "public" | "unreadable";
  key?: ParsedKey;
}

export interface UnlockedKey {
  key: ParsedKey;
  passphrase: string;
}

function readText(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return undefined;
  }
}

function parse(text: string, passphrase?: string): ParsedKey | Error {
  const parsed: ParsedKey | ParsedKey[] | Error = ssh2.utils.parseKey(text, passphrase);
  return Array.isArray(parsed) ? (parsed[0] ?? new Error("no key in the file")) : parsed;
}

/** OpenSSH's own format keeps the public key in the clear: after a magic word, three strings and a count. */
function embeddedPublicKey(text: string): Buffer | undefined {
  const body = Buffer.from(/BEGIN OPENSSH PRIVATE KEY-+([^-]+)/.exec(text)?.[1] ?? "", "base64");
  try {
    let at = "openssh-key-v1\0".length;
    for (let field = 0; field < 3; field++) at += 4 + body.readUInt32BE(at);
    return body.subarray(at + 8, at + 8 + body.readUInt32BE(at + 4));
  } catch {
    return undefined;
  }
}

function inspect(path: string): KeyFile {
  const text = readText(path);
  const listed = readText(`${path}.pub`)?.split(/\s+/)[1];
  const publicKey = embeddedPublicKey(text ?? "") ?? (listed === undefined ? undefined : Buffer.from(listed, "base64"));
  if (text === undefined) return { path, publicKey, state: "unreadable" };
  if (publicKey?.subarray(4, 7).toString() === "sk-") return { path, publicKey, state: "foreign" };
  const key = parse(text);
  if (key instanceof Error)
    return { path, publicKey, state: /passphrase/i.test(key.message) ? "encrypted" : "foreign" };
  return { path, publicKey: key.getPublicSSH(), state: key.isPrivateKey() ? "ready" : "public", key };
}

/** Private keys, each read and unlocked once for all hosts. */
export class Keys {
  private readonly files = new Map<string, KeyFile>();
  private readonly unlocked = new Map<string, Promise<UnlockedKey | undefined>>();

  constructor(private readonly questions: Questions) {}

  read(path: string): KeyFile {
    return getOrSet(this.files, path, () => inspect(path));
  }

  unlock(path: string): Promise<UnlockedKey | undefined> {
    return getOrSet(this.unlocked, path, () => this.askPassphrase(path));
  }

  private async askPassphrase(path: string): Promise<UnlockedKey | undefined> {
    for (let attempt = 0; attempt < PASSPHRASE_TRIES; attempt++) {
      const passphrase = await this.questions.secret(
        `${attempt > 0 ? "Wrong passphrase. " : ""}Passphrase for ${path}:`,
      );
      if (!passphrase) break;
      const key = parse(readText(path) ?? "", passphrase);
      if (!(key instanceof Error)) return { key, passphrase };
    }
    return undefined;
  }
}
