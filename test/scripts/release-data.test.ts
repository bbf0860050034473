import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { CURATED_FILE, readCurated } from "../../scripts/release-data/curated.js";
import { generate, serialize } from "../../scripts/release-data/generate.js";
import { Repository } from "../../scripts/release-data/repository.js";
import { BUILT_IN_FILE, builtInReleases, loadReleases } from "../../src/kube/releases/load.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "kuberoll-upstream-"));
afterAll(() => rmSync(scratch, { recursive: true }));

/** A commit for each set of files, tagged with its name. `null` deletes a file. */
function repository(name, commits) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_COMMITTER_DATE: "2022-09-01T12:00:00Z" };
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@b", ...args], { cwd: folder, env, stdio: "pipe" });
  git("init");
  for (const [tag, files] of Object.entries(commits)) {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      if (text === null) rmSync(join(folder, path));
      else writeFileSync(join(folder, path), text);
    }
    git("add", "--all");
    git("commit", "--message", tag);
    git("tag", tag);
  }
}

const GATES = "content/en/docs/reference/command-line-tools-reference/feature-gates";
const page = (title, stages, removed?) => ({
  [`${GATES}/${title}.md`]: `---\n${stringify({ title, stages, removed })}---\nUpstream's own sentence, é.\n`,
});
const stage = (name, fromVersion, more?) => ({ stage: name, defaultValue: true, fromVersion, ...more });
const kind = (name, removedIn?, tag = "") =>
  `// +genclient\n${tag}\n// Words.\ntype ${name} struct {}\n${
    removedIn ? `func (in *${name}) APILifecycleRemoved() (major, minor int) {\n\treturn 1, ${removedIn}\n}\n` : ""
  }`;
const images = (version, etcd) =>
  `"v${version}": {\n"coredns/coredns": "v1.9.3",\n"etcd": "${etcd}-0",\n"pause": "3.7",\n},\n`;
const beta = (postponed) =>
  `${kind("Old", 24)}${kind("Late", postponed)}${kind("Kept", 30)}${kind("Eviction", 24, "// +genclient:noVerbs\n")}`;

beforeAll(() => {
  repository("website", {
    now: {
      "data/releases/schedule.yaml": stringify({
        schedules: [
          {
            release: "1.25",
            releaseDate: "2022-08-23",
            endOfLifeDate: "2023-10-28",
            next: { release: "1.25.11" },
            previousPatches: [{ release: "1.25.10" }, { release: "1.25.9" }],
          },
        ],
      }),
      "data/releases/eol.yaml": stringify({
        branches: [{ release: "1.24", endOfLifeDate: "2023-07-28", finalPatchRelease: "1.24.17" }],
      }),
      [`${GATES}/index.md`]: "---\ntitle: Feature Gates\n---\n",
      ...page("Gone", [stage("beta", "1.20", { toVersion: "1.24" })], true),
      ...page("Stable", [stage("beta", "1.20", { toVersion: "1.23" }), stage("stable", "1.24")]),
      ...page("Later", [stage("stable", "1.24", { locked: false }), stage("stable", "1.25", { locked: true })]),
      ...page("Off", [stage("deprecated", "1.25", { defaultValue: false, locked: true })]),
      ...page("Beta", [stage("beta", "1.24")]),
      "content/en/docs/reference/setup-tools/kubeadm/kubeadm-init.md":
        "Feature | GA | Deprecated\n:-|:-|:-\n`Kept` | - | 1.24\n\nFeature | GA | Removed\n:-|:-|:-\n`Own` | 1.23 | 1.25\n",
    },
  });
  repository("api", {
    "v0.23.0": {
      "things/v1beta1/register.go": 'const GroupName = "things.k8s.io"\n',
      "things/v1beta1/types.go": beta(24),
      "things/v1alpha1/register.go": `const GroupName = "things.k8s.io"\n${kind("Trial")}`,
    },
    "v0.24.0": { "things/v1beta1/types.go": beta(25) + kind("Fresh") },
    "v0.25.0": {
      "things/v1alpha1/register.go": null,
      "things/v1/register.go": `const GroupName = "things.k8s.io"\n${kind("Kept")}${kind("Fresh")}`,
    },
    "v0.26.0-beta.0": { "things/v1beta1/types.go": beta(25).replace("1, 30", "1, 26") + kind("Fresh") },
  });
  repository("containerd", {
    earlier: { "RELEASES.md": "| 1.24 | 1.6.4+, 1.5.11+ | v1 |\n| 1.25 | 1.6.4+ | v1 |\n" },
    now: { "RELEASES.md": "| 1.25 | 1.7.0+, 1.6.4+ | v1, v1alpha2 ** |\n| 1.24 | End of life | 2020 | x |\n" },
  });
  const releases = [
    ["1.26.0-rc.1", "3.5.6"],
    ["1.26.0-rc.0", "3.5.5"],
    ["1.25.2", "3.5.5"],
    ["1.25.1", "3.5.4"],
    ["1.25.0", "3.5.4"],
    ["1.25.0-rc.0", "3.5.3"],
  ];
  const text = releases.map(([version, etcd]) => images(version, etcd)).join("");
  repository("minikube", { now: { "pkg/minikube/constants/constants_kubeadm_images.go": text } });
});

const NAMES = ["website", "api", "containerd", "minikube"];

function curatedFile(content) {
  const path = join(scratch, "curated.yml");
  writeFileSync(path, stringify(content));
  return path;
}

function generated(curated = {}, places = {}) {
  const upstream = NAMES.map((name) => [name, new Repository(join(scratch, places[name] ?? name))]);
  return JSON.parse(serialize(generate(Object.fromEntries(upstream), readCurated(curatedFile(curated)))));
}

describe("the generator", () => {
  it("takes facts from upstream, and nothing else", () => {
    const { minors, ...rest } = generated();
    expect(minors).toEqual([
      {
        minor: 24,
        endOfLife: "2023-07-28",
        newestPatch: "1.24.17",
        lockedGates: { Stable: true },
        removedApis: { "things.k8s.io/v1beta1": ["Old"] },
        added: { gates: ["Beta", "Later"], kinds: [{ apiVersion: "things.k8s.io/v1beta1", kind: "Fresh" }] },
        containerdListed: ["1.5.11", "1.6.4"],
      },
      {
        minor: 25,
        releaseDate: "2022-08-23",
        endOfLife: "2023-10-28",
        newestPatch: "1.25.10",
        removedGates: ["Gone"],
        lockedGates: { Later: true, Off: false },
        removedKubeadmGates: ["Own"],
        removedApis: { "things.k8s.io/v1alpha1": ["Trial"], "things.k8s.io/v1beta1": ["Late"] },
        droppedApiVersions: ["things.k8s.io/v1alpha1"],
        // Kept's beta is from when betas were on by default.
        added: {
          gates: ["Off"],
          apiVersions: ["things.k8s.io/v1"],
          kinds: [{ apiVersion: "things.k8s.io/v1", kind: "Fresh", earlierBetas: ["things.k8s.io/v1beta1"] }],
        },
        containerdListed: ["1.6.4", "1.7.0"],
      },
    ]);
    expect(rest).toMatchObject({ asOf: "2022-09-01" });
    expect(rest.bundled).toEqual([
      { first: "1.25.0", last: "1.25.1", etcd: "3.5.4", coreDns: "1.9.3" },
      { first: "1.25.2", last: "1.25.2", etcd: "3.5.5", coreDns: "1.9.3" },
    ]);
  });

  it("lets the curated file correct a gate, and add a minor until upstream has it", () => {
    const source = "https://example.org";
    const data = generated({
      minors: [
        { minor: 24, source, removedGates: ["Gone"], removedFlags: { kubelet: ["b"] } },
        { minor: 24, source, removedFlags: { kubelet: ["a"] } },
        { minor: 25, source, releaseDate: "2022-08-01", newestPatch: "1.25.1" },
        { minor: 26, source, releaseDate: "2022-12-08", lockedGates: { Later: true } },
      ],
      unlockedGates: [{ source, gates: ["Stable"] }],
    });
    const fields = ["removedGates", "lockedGates", "removedFlags", "releaseDate", "newestPatch", "provisional"];
    expect(data.minors.map((release) => fields.map((field) => release[field]))).toEqual([
      [["Gone"], undefined, { kubelet: ["a", "b"] }, undefined, "1.24.17", undefined],
      [undefined, { Off: false }, undefined, "2022-08-23", "1.25.10", undefined],
      [undefined, { Later: true }, undefined, "2022-12-08", undefined, true],
    ]);
    expect(data.minors[2].removedApis).toEqual({ "things.k8s.io/v1beta1": ["Kept"] });
    expect(data.bundled.at(-1)).toMatchObject({ last: "1.26.0-rc.1", etcd: "3.5.6" });
    expect(JSON.stringify(data)).not.toContain(source);
  });

  it.each([
    [{ minors: [{ minor: 24, kernel: "4.19.0" }] }, {}, /curated\.yml.*minors\[0\]\.source/s],
    [{ minors: [{ minor: 24, source: "x", removedGate: ["A"] }] }, {}, /removedGate/],
    [{ minors: [{ minor: 27, source: "x", removedGates: ["A"] }] }, {}, /1\.27 is curated, but has no releaseDate/],
    [{}, { website: "api" }, /api lacks a file like .*schedule/],
    [{}, { api: "website" }, /website lacks a tag v0\.23\.0/],
    [{}, { containerd: "api" }, /api lacks a table/],
  ])("refuses %j from %j", (curated, places, message) => {
    expect(() => generated(curated, places)).toThrow(message);
  });

  it("writes the same from URLs as from folders, and nothing if one fails", () => {
    const run = (out, placeOf) => {
      const places = NAMES.flatMap((name) => [`--${name}`, placeOf(join(scratch, name))]);
      const args = [
        "scripts/release-data/main.ts",
        ...places,
        "--curated",
        curatedFile({}),
        "--out",
        join(scratch, out),
      ];
      return spawnSync(join(ROOT, "node_modules/.bin/tsx"), args, { cwd: ROOT, encoding: "utf8" }).status;
    };
    expect(run("folders.json", (folder) => folder)).toBe(0);
    expect(run("urls.json", (folder) => pathToFileURL(folder).href)).toBe(0);
    expect(readFileSync(join(scratch, "urls.json"), "utf8")).toBe(readFileSync(join(scratch, "folders.json"), "utf8"));
    expect(loadReleases(join(scratch, "urls.json")).minors).toHaveLength(2);
    expect(run("none.json", (folder) => pathToFileURL(`${folder}-missing`).href)).toBe(1);
    expect(existsSync(join(scratch, "none.json"))).toBe(false);
  });
});

describe("the shipped file", () => {
  const shipped = builtInReleases();
  const curated = readCurated(CURATED_FILE);

  it("is as the generator writes it", () => {
    expect(readFileSync(BUILT_IN_FILE, "utf8")).toBe(serialize(shipped));
  });

  it("has the curated lists", () => {
    for (const list of ["badReleases", "etcd", "networkPlugins"])
      expect(shipped[list]).toEqual(curated[list].map(({ source, ...entry }) => entry));
  });

  it.each(shipped.minors)("has what is curated for 1.$minor, and no more where nothing is generated", (release) => {
    const entries = curated.minors.filter(({ minor }) => minor === release.minor);
    const all = (field, of = entries) => new Set(of.flatMap((entry) => entry[field] ?? []));
    const flags = (of) =>
      new Set(
        of.flatMap((entry) => Object.entries(entry.removedFlags).flatMap(([p, list]) => list.map((f) => [p, f]))),
      );
    expect(flags([release])).toEqual(flags(entries));
    const onlyCurated = "flagsKubeadmDrops removedAdmissionPlugins volumeTypes containerd kernel needsCgroupV2 notes";
    for (const field of onlyCurated.split(" ")) expect(all(field, [release]), field).toEqual(all(field));
    for (const field of ["removedGates", "removedKubeadmGates"])
      expect(release[field]).toEqual(expect.arrayContaining([...all(field)]));
    for (const { lockedGates } of entries) expect(release.lockedGates).toMatchObject(lockedGates);
    for (const gate of curated.unlockedGates.flatMap(({ gates }) => gates))
      expect(release.lockedGates).not.toHaveProperty(gate);
  });
});
