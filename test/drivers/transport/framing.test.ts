import fc from "fast-check";
import { expect, it } from "vitest";
import { Frame, Markers } from "../../../src/drivers/transport/framing.js";
import { quote } from "../../../src/util/shell.js";
import { splitWords } from "../../../src/util/shell-words.js";

it("finds the script's bytes wherever the chunks break", () => {
  const markers = new Markers();
  const nearMisses = fc.nat(markers.end.length - 5).map((length) => Buffer.from(markers.end.slice(0, length)));
  const bytes = fc.array(fc.oneof(fc.uint8Array(), nearMisses)).map((parts) => Buffer.concat(parts));
  const sizes = fc.array(fc.integer({ min: 1, max: 50 }), { minLength: 1 });
  fc.assert(
    fc.property(bytes, bytes, bytes, sizes, (before, output, after, chunkSizes) => {
      const all = Buffer.concat([before, Buffer.from(markers.begin), output, Buffer.from(`${markers.end}42\n`), after]);
      const frame = new Frame(markers);
      const found: Buffer[] = [];
      for (let at = 0; at < all.length; ) {
        const size = chunkSizes[found.length % chunkSizes.length];
        found.push(frame.push(all.subarray(at, at + size)));
        at += size;
      }
      expect(Buffer.concat(found)).toEqual(output);
      expect(frame.trailer).toBe("42");
    }),
    { seed: 7, numRuns: 300 },
  );
});

it("splits quoted arguments back into the same words", () => {
  fc.assert(
    fc.property(fc.array(fc.string()), (words) => {
      expect(splitWords(words.map(quote).join(" "))).toEqual(words);
    }),
    { seed: 7 },
  );
  expect(splitWords(`-o ProxyCommand="ssh -W \\"%h\\":%p b"`)).toEqual(["-o", 'ProxyCommand=ssh -W "%h":%p b']);
  expect(splitWords("-o 'open")).toBeUndefined();
});
