import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { pathsUnder } from "./files.js";

const BLOCK = 512;

export function etcdSnapshot(model: Model): Buffer {
  const data = Buffer.alloc(8 * BLOCK, `fake etcd at revision ${model.store.version}\n`);
  return Buffer.concat([data, createHash("sha256").update(data).digest()]);
}

function tarEntry(name: string, content: Buffer): Buffer {
  const entry = Buffer.alloc(BLOCK * (1 + Math.ceil(content.length / BLOCK)));
  const writeOctal = (value: number, offset: number, digits: number): number =>
    entry.write(value.toString(8).padStart(digits, "0"), offset);
  entry.write(name, 0, 100);
  writeOctal(0o600, 100, 7);
  writeOctal(content.length, 124, 11);
  // The checksum is taken with its own field blank; the 0 after it marks a regular file.
  entry.write(`${" ".repeat(8)}0`, 148);
  writeOctal(
    entry.reduce((sum, byte) => sum + byte, 0),
    148,
    7,
  );
  content.copy(entry, BLOCK);
  return entry;
}

export function configArchive(machine: Machine): Buffer {
  const paths = pathsUnder(machine, "/etc/kubernetes/").filter((path) => !path.startsWith("/etc/kubernetes/tmp/"));
  const entries = paths.map((path) =>
    tarEntry(path.slice("/etc/".length), Buffer.from(machine.files[path]?.content ?? "")),
  );
  return gzipSync(Buffer.concat([...entries, Buffer.alloc(2 * BLOCK)]));
}
