import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { isPlainMap } from "../../util/collections.js";
import { InputError, messageOf } from "../../util/errors.js";
import { digest } from "./memo.js";
import { SAVED_FORMAT } from "./saved-world.js";
import { FakeWorld } from "./world.js";

/** A save that takes longer than this is not repeated until nine times as long has passed. */
const CHEAP_SAVE_MS = 10;

/** Keeps a world in a file, with a checksum so that a damaged one is never half believed. */
export class StateFile {
  private isDirty = false;
  private nextSaveAt = 0;

  constructor(private readonly path: string) {}

  /** Undefined if there is no file yet. */
  load(): FakeWorld | undefined {
    if (!existsSync(this.path)) return undefined;
    try {
      const file: unknown = JSON.parse(readFileSync(this.path, "utf8"));
      if (!isPlainMap(file) || file.format === undefined) throw new Error("it is some other JSON");
      if (file.format !== SAVED_FORMAT)
        throw new Error(`its format is ${JSON.stringify(file.format)}, not ${SAVED_FORMAT}`);
      const text = JSON.stringify(file.world) ?? "";
      if (digest(text) !== file.checksum) throw new Error("it has been changed since it was written");
      return FakeWorld.load(text);
    } catch (error) {
      const reason = error instanceof SyntaxError ? "it is not JSON" : messageOf(error);
      throw new InputError(`${this.path}: not a saved fake cluster: ${reason}`, {
        fix: "Point fake_state at another file, or delete this one to start with a new cluster.",
      });
    }
  }

  save(world: FakeWorld): void {
    const began = performance.now();
    const text = world.save();
    const temporary = `${this.path}.${process.pid}.tmp`;
    try {
      writeFileSync(temporary, `{"format":${SAVED_FORMAT},"checksum":"${digest(text)}","world":${text}}\n`);
      renameSync(temporary, this.path);
    } catch (error) {
      throw new InputError(`${this.path}: cannot save the fake cluster: ${messageOf(error)}`, {
        fix: "Point fake_state at a file in a folder that you can write to.",
      });
    }
    const cost = performance.now() - began;
    this.nextSaveAt = cost > CHEAP_SAVE_MS ? began + 10 * cost : 0;
    this.isDirty = false;
  }

  /** Saves after each write. Returns what saves the rest; a session that only read leaves the file alone. */
  follow(world: FakeWorld): () => void {
    let hasWritten = false;
    world.observe(({ type }) => {
      hasWritten ||= type === "effect";
      this.isDirty = hasWritten;
      if (type === "effect" && performance.now() >= this.nextSaveAt) this.save(world);
    });
    return () => {
      if (this.isDirty) this.save(world);
    };
  }
}
