import { createDecipheriv, createHmac, pbkdf2Sync, timingSafeEqual } from "node:crypto";
import { getOrSet } from "../util/collections.js";
import { InputError } from "../util/errors.js";
import { decodeSourceText, readSourceText } from "../util/read-text.js";
import { shownPath } from "./inventory/files.js";
import type { Source } from "./inventory/model.js";

const HEADER = /^\$ANSIBLE_VAULT;1\.[12];AES256(?:;(\S+))?\s/;

/** Opens Ansible Vault 1.1 and 1.2 data. As in Ansible, every password is tried, whatever its label. */
export class Vault {
  private readonly opened = new Map<string, Buffer>();

  constructor(
    readonly passwords: readonly string[] = [],
    /** Why a password named in ansible.cfg is missing. */
    private readonly problems: readonly string[] = [],
    /** The passwords' files, and every other that has been read, encrypted or not. */
    readonly files = new Set<string>(),
  ) {}

  /** Reads a file that may be encrypted as a whole. An error then tells only the line, and never quotes it. */
  readFile<T>(file: string, cwd: string, parse: (text: string, source: Source) => T): T {
    const name = shownPath(file, cwd);
    const text = readSourceText(file, name);
    this.files.add(file);
    if (!text.startsWith("$ANSIBLE_VAULT;")) return parse(text, { name, file, isFromVault: false });
    const plain = decodeSourceText(this.open(text, name), name);
    try {
      return parse(plain, { name, file, isFromVault: true });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const line = /^:\d+/.exec(error.message.slice(name.length))?.[0] ?? "";
      throw new InputError(`${name}${line}: not valid, and not quoted here since the file is encrypted`, {
        fix: `Look at it with \`ansible-vault edit ${name}\`. Quote a value that starts with a symbol.`,
      });
    }
  }

  open(envelope: string, what: string): Buffer {
    return getOrSet(this.opened, envelope, () => this.decrypt(envelope.trimStart(), what));
  }

  private decrypt(envelope: string, what: string): Buffer {
    const header = HEADER.exec(envelope);
    const body = Buffer.from(envelope.slice(header?.[0].length).replace(/\s/g, ""), "hex").toString();
    const [salt, mac, ciphertext] = body.split("\n").map((part) => Buffer.from(part, "hex"));
    if (!header || !salt || mac?.length !== 32 || !ciphertext?.length || ciphertext.length % 16 !== 0) {
      throw new InputError(`${what}: the vault data is damaged, or not in the AES256 format 1.1 or 1.2`);
    }
    for (const password of this.passwords) {
      const keys = pbkdf2Sync(password, salt, 10_000, 80, "sha256");
      if (!timingSafeEqual(createHmac("sha256", keys.subarray(32, 64)).update(ciphertext).digest(), mac)) continue;
      const padded = createDecipheriv("aes-256-ctr", keys.subarray(0, 32), keys.subarray(64)).update(ciphertext);
      return padded.subarray(0, padded.length - (padded.at(-1) ?? 0));
    }
    const reason = this.passwords.length === 0 ? "no vault password was given" : "the vault password is wrong";
    throw new InputError(`${what}: cannot be decrypted: ${reason}${header[1] ? ` (vault id ${header[1]})` : ""}`, {
      details: this.problems,
      fix: "Pass its password with --vault-password-file or --ask-vault-pass.",
    });
  }
}
