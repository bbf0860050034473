import { createHash, createHmac, randomBytes } from "node:crypto";
import { appendFileSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { getOrSet } from "../../../util/collections.js";
import { matchesSshPatterns } from "../../../util/glob.js";
import { makeFolder } from "../../../util/own-files.js";

export interface KnownKey {
  marker: string | undefined;
  hosts: string;
  type: string;
  /** In base64. */
  key: string;
  file: string;
  line: number;
}

export function keyType(key: Buffer): string {
  return key.subarray(4, 4 + key.readUInt32BE(0)).toString();
}

export function fingerprint(key: Buffer): string {
  return `SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
}

function hashName(name: string, salt: Buffer): string {
  return `|1|${salt.toString("base64")}|${createHmac("sha1", salt).update(name).digest("base64")}`;
}

function isAbout({ hosts }: KnownKey, name: string): boolean {
  if (!hosts.startsWith("|1|")) return matchesSshPatterns(hosts.split(","), name);
  return hashName(name, Buffer.from(hosts.split("|")[2] ?? "", "base64")) === hosts;
}

function parse(file: string, text: string): KnownKey[] {
  return text.split("\n").flatMap((content, index) => {
    const fields = content.trim().split(/\s+/);
    const marker = fields[0]?.startsWith("@") ? fields.shift() : undefined;
    const [hosts, type, key] = fields;
    if (hosts === undefined || hosts.startsWith("#") || type === undefined || key === undefined) return [];
    return [{ marker, hosts, type, key, file, line: index + 1 }];
  });
}

interface ParsedFile {
  stamp: string;
  keys: KnownKey[];
  /** A search costs an HMAC for every hashed line, so each name is searched for once. */
  byName: Map<string, KnownKey[]>;
}

/** known_hosts files, each parsed again only when it changes. */
export class KnownHosts {
  private readonly cache = new Map<string, ParsedFile>();

  find(files: readonly string[], name: string): KnownKey[] {
    return files.flatMap((file) => {
      const parsed = this.read(file);
      if (parsed === undefined) return [];
      return getOrSet(parsed.byName, name, () => parsed.keys.filter((entry) => isAbout(entry, name)));
    });
  }

  add(file: string, name: string, key: Buffer, isHashed: boolean): void {
    makeFolder(dirname(file));
    const existing = readFileSync(file, { encoding: "utf8", flag: "a+" });
    const gap = existing === "" || existing.endsWith("\n") ? "" : "\n";
    const hosts = isHashed ? hashName(name, randomBytes(20)) : name;
    appendFileSync(file, `${gap}${hosts} ${keyType(key)} ${key.toString("base64")}\n`);
  }

  private read(file: string): ParsedFile | undefined {
    try {
      const { mtimeMs, size } = statSync(file);
      const stamp = `${mtimeMs} ${size}`;
      const cached = this.cache.get(file);
      if (cached?.stamp === stamp) return cached;
      const parsed: ParsedFile = { stamp, keys: parse(file, readFileSync(file, "utf8")), byName: new Map() };
      this.cache.set(file, parsed);
      return parsed;
    } catch {
      // As for ssh, a file that cannot be read vouches for nobody.
      return undefined;
    }
  }
}
