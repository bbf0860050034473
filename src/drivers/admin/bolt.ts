/** Reads bbolt, the B+tree in which etcd keeps its data, a few pages at a time: a file can have 8 GB. */

export type ReadAt = (offset: number, length: number) => Promise<Buffer>;
export type Entry = readonly [key: Buffer, value: Buffer];

const MAGIC = 0xed0cdaed;
const PAGE_HEADER = 16;
const ELEMENT = 16;
const BUCKET_HEADER = 16;
const [BRANCH, LEAF] = [1, 2];

function numberAt(buffer: Buffer, offset: number): number {
  return Number(buffer.readBigUInt64LE(offset));
}

function elementsOf(page: Buffer): number[] {
  return Array.from({ length: page.readUInt16LE(10) }, (_, at) => PAGE_HEADER + at * ELEMENT);
}

export class Bolt {
  private readonly visited = new Set<number>();

  private constructor(
    private readonly readAt: ReadAt,
    private readonly pageSize: number,
    private readonly root: number,
    /** How long the file must be. */
    readonly bytes: number,
  ) {}

  /** Undefined for another kind of file. In a snapshot both meta pages name the same tree, so the first serves. */
  static async open(readAt: ReadAt): Promise<Bolt | undefined> {
    const meta = (await readAt(0, PAGE_HEADER + 48)).subarray(PAGE_HEADER);
    if (meta.length < 48 || meta.readUInt32LE(0) !== MAGIC) return undefined;
    const pageSize = meta.readUInt32LE(8);
    return new Bolt(readAt, pageSize, numberAt(meta, 16), numberAt(meta, 40) * pageSize);
  }

  /** Every entry of every top-level bucket, in the order of their keys. Throws on a broken tree. */
  async visit(onEntry: (bucket: string, entry: Entry) => void): Promise<void> {
    const buckets: Entry[] = [];
    await this.walk(await this.page(this.root), (entry) => buckets.push(entry));
    for (const [name, header] of buckets) {
      const root = numberAt(header, 0);
      const bucket = name.toString();
      // A small bucket has its only page inline.
      const page = root === 0 ? header.subarray(BUCKET_HEADER) : await this.page(root);
      await this.walk(page, (entry) => onEntry(bucket, entry));
    }
  }

  private async page(id: number): Promise<Buffer> {
    const offset = id * this.pageSize;
    if (this.visited.has(id) || offset >= this.bytes) throw new Error(`page ${id} is out of place`);
    this.visited.add(id);
    const first = await this.readAt(offset, this.pageSize);
    const length = (1 + first.readUInt32LE(12)) * this.pageSize;
    if (numberAt(first, 0) !== id || offset + length > this.bytes) throw new Error(`page ${id} is damaged`);
    return length > first.length ? this.readAt(offset, length) : first;
  }

  private async walk(page: Buffer, onEntry: (entry: Entry) => void): Promise<void> {
    const kind = page.readUInt16LE(8);
    if (kind === BRANCH) {
      const children = await Promise.all(elementsOf(page).map((at) => this.page(numberAt(page, at + 8))));
      for (const child of children) await this.walk(child, onEntry);
      return;
    }
    if (kind !== LEAF) throw new Error(`page ${numberAt(page, 0)} is damaged`);
    for (const at of elementsOf(page)) {
      const key = at + page.readUInt32LE(at + 4);
      const value = key + page.readUInt32LE(at + 8);
      onEntry([page.subarray(key, value), page.subarray(value, value + page.readUInt32LE(at + 12))]);
    }
  }
}
