const [VARINT, DELIMITED] = [0, 2];

function varintAt(message: Buffer, start: number): [value: number, end: number] {
  let value = 0;
  for (let at = start; ; at++) {
    const byte = message.readUInt8(at);
    value += (byte & 0x7f) * 128 ** (at - start);
    if (byte < 0x80) return [value, at + 1];
  }
}

/** The field that these numbers lead to. etcd's and Kubernetes' messages have only these two kinds of field. */
export function fieldAt(message: Buffer, ...[wanted, ...deeper]: number[]): Buffer | number | undefined {
  for (let at = 0; at < message.length; ) {
    const [tag, afterTag] = varintAt(message, at);
    if (tag % 8 !== VARINT && tag % 8 !== DELIMITED) return undefined;
    const [number, start] = varintAt(message, afterTag);
    at = tag % 8 === VARINT ? start : start + number;
    if (Math.floor(tag / 8) !== wanted) continue;
    if (tag % 8 === VARINT) return number;
    return deeper.length > 0 ? fieldAt(message.subarray(start, at), ...deeper) : message.subarray(start, at);
  }
  return undefined;
}

export function bytesAt(message: Buffer, ...path: number[]): Buffer {
  const found = fieldAt(message, ...path);
  return Buffer.isBuffer(found) ? found : Buffer.alloc(0);
}
