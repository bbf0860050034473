import { afterEach, expect, it, vi } from "vitest";
import { scenario } from "../support/scenario.js";

afterEach(() => vi.unstubAllEnvs());

it("keeps a time of day on the night when the clocks go forward", async () => {
  vi.stubEnv("TZ", "Europe/Berlin");
  const s = scenario({ startTime: Date.parse("2027-03-27T23:30+01:00") });
  const book = s.write("book.yml", [
    { hosts: "all", serial: 1, tasks: [{ cordon: null }, { pause: { minutes: 130 } }, { uncordon: null }] },
  ]);
  const { summary } = (await s.run(`run ${book} --yes --json --deadline 04:30`)).exits(130);
  expect(summary.notes[0]).toBe("The deadline has passed, so w2 was not begun.");
});

it.each(["2027-02-30T04:30", "2027-13-01T04:30"])("refuses %s", async (time) => {
  const s = scenario();
  const command = await s.run(`upgrade --to 1.33.4 --yes --deadline ${time}`);
  expect([command.exits(2).stderr, s.writes()]).toEqual([expect.stringContaining("is not a time"), []]);
});

it.each(["2099-02-28T04:30", "2096-02-29T04:30:15.5Z", "2099-02-28T04:30+01:00"])("takes %s", async (time) => {
  expect((await scenario().upgrade(`--deadline ${time}`)).code).toBe(0);
});
