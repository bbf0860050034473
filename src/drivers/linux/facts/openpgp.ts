// Just enough of RFC 4880 to read a date. Nothing here decides what is trusted.
const SIGNATURE = 2;
const PUBLIC_KEY = 6;
const CREATED = 2;
const KEY_LIFETIME = 9;

/** When the last key of a keyring, binary or armoured, expires: Infinity if one never does, undefined if none can be read. */
export function keyringExpiry(keyring: Buffer): number | undefined {
  const keys: { created: number; signed: number; lifetime: number }[] = [];
  try {
    for (const { tag, body } of packets(withoutArmour(keyring))) {
      if (tag === PUBLIC_KEY) keys.push({ created: body.readUInt32BE(1), signed: 0, lifetime: 0 });
      const key = keys.at(-1);
      const isCertification = tag === SIGNATURE && body[0] === 4 && (body.readUInt8(1) & 0xfc) === 0x10;
      if (!key || !isCertification) continue;
      const fields = subpackets(body.subarray(6, 6 + body.readUInt16BE(4)));
      const signed = fields.get(CREATED)?.readUInt32BE() ?? 0;
      if (signed >= key.signed) Object.assign(key, { signed, lifetime: fields.get(KEY_LIFETIME)?.readUInt32BE() ?? 0 });
    }
  } catch {
    return undefined;
  }
  if (keys.length === 0) return undefined;
  return Math.max(...keys.map(({ created, lifetime }) => (created + (lifetime || Number.POSITIVE_INFINITY)) * 1000));
}

function withoutArmour(keyring: Buffer): Buffer {
  const blocks = [...keyring.toString("latin1").matchAll(/BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END/gs)];
  if (blocks.length === 0) return keyring;
  const data = (text: string): string => (text.match(/^ *[A-Za-z0-9+/]+=*\r?$/gm) ?? []).join("");
  return Buffer.concat(blocks.map(([, text = ""]) => Buffer.from(data(text), "base64")));
}

function* packets(data: Buffer): Generator<{ tag: number; body: Buffer }> {
  for (let at = 0; at < data.length; ) {
    const header = data.readUInt8(at++);
    const isNewFormat = (header & 0x40) !== 0;
    const width = 1 << (header & 3);
    const [length, start] = isNewFormat ? readLength(data, at) : [data.readUIntBE(at, width), at + width];
    at = start + length;
    yield { tag: isNewFormat ? header & 0x3f : (header >> 2) & 0xf, body: data.subarray(start, at) };
  }
}

function subpackets(data: Buffer): Map<number, Buffer> {
  const fields = new Map<number, Buffer>();
  for (let at = 0; at < data.length; ) {
    const [length, start] = readLength(data, at);
    at = start + length;
    fields.set(data.readUInt8(start) & 0x7f, data.subarray(start + 1, at));
  }
  return fields;
}

function readLength(data: Buffer, at: number): [length: number, next: number] {
  const first = data.readUInt8(at);
  if (first < 192) return [first, at + 1];
  return first < 255
    ? [((first - 192) << 8) + data.readUInt8(at + 1) + 192, at + 2]
    : [data.readUInt32BE(at + 1), at + 5];
}
