import { describe, expect, it } from "vitest";
import { builtInReleases } from "../../src/kube/releases/load.js";
import { CommandError } from "../../src/util/errors.js";
import { atStep, NEW, scenario } from "../support/scenario.js";

const at = (day: string) => ({ startTime: Date.parse(`${day}T12:00:00Z`) });
const listed = async (s, flags = "", options?) =>
  (await s.run(`versions --json ${flags}`.trim(), options)).exits(0).json;
const targetOf = ({ targets }, series) => targets.find(({ version }) => version.startsWith(series));
const repository = (answer) => ({
  alter: (host) => ({
    findRelease: async (wanted, source) => answer(wanted, host) ?? host.findRelease(wanted, source),
  }),
});
/** Release data that ends at 1.34, so that these tests outlive its updates. */
function upTo34(s) {
  const data = builtInReleases();
  return `--release-data ${s.write("data.json", JSON.stringify({ ...data, minors: data.minors.filter(({ minor }) => minor <= 34) }))}`;
}

describe("versions", () => {
  it("gives the current version, its newer patches and each minor with its path, and changes nothing", async () => {
    const s = scenario({ version: "1.32.1", ...at("2026-03-01") });
    const found = await listed(s);
    expect(found).toMatchObject({
      format: 1,
      current: { version: "1.32.1", endOfLife: "2026-02-28", supported: false, newerPatches: ["1.32.2", "1.32.3"] },
      suggested: "1.33.4",
    });
    expect(found.targets.slice(0, 3)).toMatchObject([
      { version: "1.32.3", path: ["1.32.3"], endOfLife: "2026-02-28", supported: false, available: true },
      { version: "1.33.4", path: ["1.33.4"], endOfLife: "2026-06-28", supported: true, available: true, blockers: [] },
      { version: "1.34.3", path: ["1.33.4", "1.34.3"], supported: true, available: true },
    ]);
    expect(s.writes()).toEqual([]);
  });

  it("has the blockers of each target's plan, from one survey", async () => {
    const manifest = "apiVersion: flowcontrol.apiserver.k8s.io/v1beta3\nkind: FlowSchema\n";
    const s = scenario({ version: "1.31.2", of: { w1: { cgroupVersion: 1 } }, helm: [{ name: "a/b", manifest }] });
    const found = await listed(s);
    const asked = s.calls
      .filter(({ method, request }) => /^(facts|findRelease)$/.test(method) || /metrics|secrets/.test(request?.path))
      .map(({ host, method, args }) => JSON.stringify([host, method, args]));
    expect(asked).toEqual([...new Set(asked)]);
    for (const { version, blockers, path } of found.targets) {
      const plan = (await s.plan(`--to ${version}`)).json;
      expect([path, blockers]).toEqual([plan.path, plan.findings.filter(({ severity }) => severity === "blocker")]);
    }
    const idsAt = (series) => targetOf(found, series).blockers.map(({ id }) => id);
    expect([idsAt("1.31"), idsAt("1.32")]).toEqual([[], ["removed-api-helm"]]);
    expect(idsAt("1.35")).toContain("cgroup-v1");
    const { text } = await s.run("versions");
    expect(text).toMatch(/In the way of v1.32.3 and later ✖ Helm release a\/b .* In the way of v1.35.2 and later/);
    expect(text).toMatch(/Next: kuberoll plan --to 1.31.4 -i \S+hosts.yml $/);
  });

  it("lists what the repository has beyond the release data, as unknown", async () => {
    const s = scenario();
    const { targets } = await listed(s, upTo34(s));
    expect(targets.map(({ version, known }) => `${version} ${known}`)).toEqual([
      "1.33.4 true",
      "1.34.3 true",
      "1.35.2 false",
      "1.36.2 false",
      "1.37.3 false",
    ]);
    expect(targets[2]).toMatchObject({ endOfLife: null, available: true });
    expect(targets[2].blockers.map(({ id }) => id)).toContain("version-unknown");
  });

  it.each([
    ["lacks", () => ({ versions: [], source: "the mirror" }), "the mirror does not offer 1.34"],
    [
      "cannot be asked for",
      () => Promise.reject(new CommandError("cp1 failed", { details: ["Err:1", "no route"] })),
      "cp1 failed: no route",
    ],
  ])("a minor that the repository %s is not available, nor any beyond it", async (_, answer, problem) => {
    const options = repository((wanted) => (wanted === "1.34" ? answer() : undefined));
    const found = await listed(scenario(), "", options);
    expect(targetOf(found, "1.33")).toMatchObject({ available: true });
    for (const series of ["1.34", "1.35"]) expect(targetOf(found, series)).toMatchObject({ available: false, problem });
    expect(targetOf(found, "1.35").path).toEqual([NEW, expect.stringMatching(/^1\.34/), "1.35.2"]);
  });

  it("leaves out a minor that is neither on offer nor released yet", async () => {
    const s = scenario(at("2026-01-01"));
    const data = builtInReleases();
    const minors = data.minors.map((it) => ({ ...it, releaseDate: it.minor > 34 ? "2026-01-02" : "2026-01-01" }));
    const file = s.write("data.json", JSON.stringify({ ...data, minors }));
    const { targets } = await listed(
      s,
      `--release-data ${file}`,
      repository(() => ({ versions: [], source: "" })),
    );
    expect(targets.map(({ version }) => version.slice(0, 4))).toEqual(["1.33", "1.34"]);
  });

  it("a version that one host's own repository cannot give is not available", async () => {
    const s = scenario({ of: { w2: { install: "dnf" } } });
    const options = repository((_, { name }) =>
      name === "w2" ? Promise.reject(new Error("w2: no route")) : undefined,
    );
    const found = await listed(s, "", options);
    expect([found.targets[0], found.suggested]).toMatchObject([
      { available: false, problem: "w2: no route" },
      undefined,
    ]);
    expect((await listed(s, "--limit cp1,w1", options)).targets[0]).toMatchObject({ available: true });
  });

  it("offers nodes that are behind the control plane's version", async () => {
    const s = scenario({ of: { cp1: { version: "1.33.2" } } });
    const { targets, suggested } = await listed(s);
    expect([...targets.slice(0, 3).map(({ path }) => path), suggested]).toEqual([
      ["1.33.2"],
      ["1.33.4"],
      ["1.33.2", "1.34.3"],
      "1.33.2",
    ]);
    expect((await s.run("versions")).text).toContain("mixed: v1.32.3 on 2 nodes and v1.33.2 on 1 node");
  });

  it("sends an unfinished run on its way first", async () => {
    const s = scenario();
    const stopping = atStep("w1", "drain", (command) => command.signal());
    (await s.upgrade("", stopping)).exits(130);
    expect((await s.run("versions")).exits(0).text).toMatch(/is unfinished .* To go on: kuberoll upgrade --to 1.33.4 /);
    expect(targetOf(await listed(s), "1.34").blockers.map(({ id }) => id)).toContain("unfinished-run");
  });

  it("exits 3 when no control plane answers", async () => {
    const run = await scenario({ of: { cp1: { refuses: "authentication" } } }).run("versions --json");
    expect([run.exits(3).stdout, run.stderr]).toEqual(["", expect.stringContaining("cp1")]);
  });
});

describe("no --to", () => {
  it.each(["plan", "upgrade --yes", "rehearse"])("makes %s list the choices", async (command) => {
    const s = scenario();
    const { text } = (await s.run(command)).exits(2);
    expect(text).toMatch(/No version to upgrade to .* at 1.32.3.* 1.33.4: supported until 2026-06-28 1.34.3: /);
    expect([text, s.writes()]).toEqual([expect.stringContaining("as in --to 1.33.4."), []]);
  });

  it.each(["upgrade --yes --json", "rehearse --json"])("is one error event from %s", async (command) => {
    expect((await scenario().run(command)).exits(2).events).toMatchObject([
      {
        type: "error",
        message: "No version to upgrade to",
        exitCode: 2,
        details: expect.arrayContaining([expect.stringContaining(NEW)]),
      },
    ]);
  });

  it("is the same error when the hosts cannot be reached", async () => {
    const run = (await scenario({ of: { cp1: { refuses: "authentication" } } }).run("plan --json")).exits(2);
    expect([run.stdout, run.text]).toEqual(["", expect.stringMatching(/No version .* could not be listed/)]);
  });
});

describe("the end of life", () => {
  it.each([
    ["2026-02-28", [], []],
    ["2026-03-01", ["end-of-life 1.32"], []],
    ["2026-06-01", ["end-of-life 1.32"], ["end-of-life-near 1.33"]],
    ["2026-06-29", ["end-of-life 1.32", "end-of-life 1.33"], []],
  ])("is in a plan of %s, and never blocks", async (day, warnings, notes) => {
    const plan = (await scenario(at(day)).plan()).exits(0);
    const found = ["warning", "info"].map((severity) => plan.findings(severity).filter((it) => /^end-of/.test(it)));
    expect(found).toEqual([warnings, notes]);
  });

  it("is in a plan with nothing to do, once", async () => {
    const plan = (await scenario(at("2026-03-01")).plan("--to 1.32")).exits(0);
    expect(plan.findings("warning")).toEqual(["end-of-life 1.32"]);
  });

  it("is in the status, for each minor that runs", async () => {
    const s = scenario({ of: { cp1: { version: NEW } }, ...at("2026-03-01") });
    expect((await s.run("status")).text).toMatch(
      /! 1.32 is out of support since 2026-02-28 .* ✔ 1.33 is supported until/,
    );
    expect((await s.run("status --json")).json.versions).toEqual([
      { version: "1.32.3", endOfLife: "2026-02-28", supported: false, nodes: 2 },
      { version: NEW, endOfLife: "2026-06-28", supported: true, nodes: 1 },
    ]);
  });
});

it.each([
  [100, "✔ Certificates expire from 2026-04-11", "2026-04-11"],
  [10, "! Certificates expire from 2026-01-11", "2026-01-11"],
  [-1, "✖ Certificates have expired, the first on 2025-12-31", "2025-12-31"],
])("status says when certificates expire: in %i days", async (certificateDays, words, day) => {
  const s = scenario({ certificateDays, ...at("2026-01-01") });
  const { text } = await s.run("status");
  expect([text, text.includes("renew-certs")]).toEqual([expect.stringContaining(words), certificateDays < 30]);
  const { certificates } = (await s.run("status --json")).json;
  expect(certificates[0]).toMatchObject({ host: "cp1", expires: expect.stringContaining(day), authority: false });
});
