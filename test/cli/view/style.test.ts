import fc from "fast-check";
import { expect, test } from "vitest";
import { paint, red, table, truncate, widthOf, wrap } from "../../../src/cli/view/line.js";
import { styleFor } from "../../../src/cli/view/style.js";
import { hasControlCodes } from "./support/terminal.js";

test.each([
  [true, {}, true, true],
  [false, {}, false, false],
  [true, { NO_COLOR: "1" }, false, true],
  [true, { NO_COLOR: "" }, true, true],
  [true, { TERM: "dumb" }, false, false],
  [false, { FORCE_COLOR: "1" }, true, false],
  [true, { FORCE_COLOR: "0" }, false, true],
])("terminal %s with %o: colour %s, animated %s", (isTTY, env, color, animated) => {
  expect(styleFor({ isTTY, columns: 90 }, env)).toMatchObject({ color, animated });
});

test("the width is the terminal's, within what is readable", () => {
  expect([90, 0, 10, 400].map((columns) => styleFor({ isTTY: true, columns }, {}).width)).toEqual([90, 80, 40, 110]);
});

test("any text is painted harmless, and cut to the width", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), fc.integer({ min: 1, max: 30 }), (text, width) => {
      const line = truncate([text, red(text)], width);
      expect(hasControlCodes(paint(line, false))).toBe(false);
      expect(widthOf(line)).toBeLessThanOrEqual(width);
    }),
    { seed: 1 },
  );
});

test("wrapping hangs under the lead and never splits a path", () => {
  const lines = wrap(["Fix  "], ["look in /etc/kubernetes/manifests now"], 20).map((line) => paint(line, false));
  expect(lines).toEqual(["Fix  look in", "     /etc/kubernetes/manifests", "     now"]);
});

test("tables align wide characters", () => {
  const rows = table([
    ["節点", "a"],
    ["w1", "b"],
  ]);
  expect(rows.map((line) => paint(line, false))).toEqual(["節点  a", "w1    b"]);
});
