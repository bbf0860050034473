// Holds the release data against Kubernetes' real programs, in both directions. It needs root, and no cluster.
// Usage: npm run test:release-data -- [--release-data FILE] [FOLDER...]
// Each FOLDER holds the programs of one release, oldest first. The default is the releases in the lab's cache.
import { execFileSync, spawnSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { BUILT_IN_FILE, loadReleases } from "../../src/kube/releases/load.js";
import { hasFlag, inReverse } from "../../src/kube/releases/lookup.js";
import type { Release } from "../../src/kube/releases/schema.js";
import { compareVersions, minorOf, plainVersion } from "../../src/util/version.js";

const { values, positionals } = parseArgs({
  options: { "release-data": { type: "string", default: BUILT_IN_FILE } },
  allowPositionals: true,
});
const data = loadReleases(values["release-data"]);
const scratch = mkdtempSync(join(tmpdir(), "kuberoll-programs-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

/** Arguments on which a program fails once it has judged its settings, and the words that show it got that far. */
type Stop = [args: string[], words: RegExp];

const STOPS: Record<string, Stop> = {
  kubelet: [["--config=/nonexistent"], /failed to load kubelet config/i],
  "kube-apiserver": [["--service-cluster-ip-range=x", "--advertise-address=127.0.0.1"], /not a valid cidr/],
  "kube-controller-manager": [["--controllers=nonexistent", "--secure-port=0"], /not in the list of known controllers/],
  "kube-scheduler": [["--config=/nonexistent", "--secure-port=0"], /open \/nonexistent/],
  "kube-proxy": [["--oom-score-adj=5000"], /must be within the range/],
};
const PROGRAMS = Object.keys(STOPS);

/** The API server looks at admission plugins and API versions later than at gates, but before it calls etcd. */
const LATE_STOP: Stop = [
  [
    ...["--etcd-servers=http://127.0.0.1:1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"],
    ...["--service-account-issuer=x", "--service-account-key-file=key", "--service-account-signing-key-file=key"],
    ...["--cert-dir=certificates", "--egress-selector-config-file=/dev/null"],
  ],
  /failed to read egress selector/,
];
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
writeFileSync(join(scratch, "key"), privateKey.export({ type: "pkcs1", format: "pem" }));

const matches = (text: string, pattern: RegExp): string[] => [...text.matchAll(pattern)].map(([, name = ""]) => name);
const unique = (names: string[]): string[] => [...new Set(names)].sort();

/** The programs of one release. Every question gives true for a setting that is accepted. */
class Programs {
  readonly version: string;

  constructor(private readonly folder: string) {
    const answer = this.run("kubelet", ["--version"]);
    const version = plainVersion(answer.match(/^Kubernetes v.*/m)?.[0]);
    if (!version) throw new Error(`${folder}: the kubelet gave no version: ${answer}`);
    this.version = version;
  }

  /** In an empty network namespace, so that a program which did start could reach nothing. */
  run(program: string, args: string[]): string {
    const command = ["--net", join(this.folder, program), ...args];
    const { stdout, stderr, error } = spawnSync("unshare", command, { cwd: scratch, timeout: 60_000 });
    if (error) throw error;
    return `${stdout}${stderr}`;
  }

  /** An answer that is neither the refusal nor the stop is an error, so silence never counts as acceptance. */
  private ask(program: string, setting: string, refusal: RegExp, [args, words]: Stop): RegExpMatchArray | null {
    const answer = this.run(program, [setting, ...args]);
    const refused = answer.match(refusal);
    if (refused || words.test(answer)) return refused;
    throw new Error(`${program} ${this.version} ${setting}: unexpected answer: ${answer.slice(-500)}`);
  }

  takesFlag(program: string, flag: string): boolean {
    // No one value suits every flag, and a complaint about the value shows that the flag is known.
    const stop: Stop = [["--no-such-flag"], /unknown flag: --no-such-flag|invalid argument "0"/];
    return !this.ask(program, `--${flag}=0`, new RegExp(`unknown flag: --${flag}\\b`), stop);
  }

  /** The gate that it refuses first, and why. */
  refusedGate(program: string, gates: string[], value: boolean): { gate: string; isLocked: boolean } | undefined {
    const setting = `--feature-gates=${gates.map((gate) => `${gate}=${value}`).join(",")}`;
    const refusal = /unrecognized feature gate: (\w+)|cannot set feature gate (\w+) to \w+, feature is locked/;
    const [, unknown, locked] = this.ask(program, setting, refusal, STOPS[program] as Stop) ?? [];
    const gate = unknown ?? locked;
    return gate ? { gate, isLocked: locked !== undefined } : undefined;
  }

  takesGate(program: string, gate: string, value: boolean): boolean {
    return !this.refusedGate(program, [gate], value);
  }

  knowsGate(program: string, gate: string): boolean {
    return this.refusedGate(program, [gate], false)?.isLocked ?? true;
  }

  takesKubeadmGate(gate: string): boolean {
    const stop: Stop = [["config", "images", "list", `--kubernetes-version=${this.version}`], /kube-apiserver:v/];
    return !this.ask("kubeadm", `--feature-gates=${gate}=false`, /unrecognized feature-gate key/, stop);
  }

  takesPlugin(plugin: string): boolean {
    return !this.ask("kube-apiserver", `--disable-admission-plugins=${plugin}`, /plugin \S+ is unknown/, LATE_STOP);
  }

  takesApiVersion(apiVersion: string): boolean {
    const refusal = /has not been registered|unknown api groups/;
    return !this.ask("kube-apiserver", `--runtime-config=${apiVersion}=false`, refusal, LATE_STOP);
  }

  /** The help hides some flags, which a program lists all the same when it is verbose. */
  flags(program: string): string[] {
    const text = this.run(program, ["--help"]) + this.run(program, ["--v=1", ...(STOPS[program] as Stop)[0]]);
    return unique(matches(text, /(?:^ +(?:-\w, )?|FLAG: )--([a-z][\w-]*)/gm).map((flag) => flag.replaceAll("_", "-")));
  }

  gates(): string[] {
    const listed = matches(this.run("kube-apiserver", ["--help"]), /(\w+)=true\|false/g);
    return listed.filter((gate) => !/^All(Alpha|Beta)$/.test(gate));
  }

  kubeadmGates(): string[] {
    return matches(this.run("kubeadm", ["init", "--help"]), /(\w+)=true\|false/g);
  }

  plugins(): string[] {
    const help = this.run("kube-apiserver", ["--help"]);
    return help.match(/Comma-delimited list of admission plugins: ([\w, ]+)/)?.[1]?.split(", ") ?? [];
  }
}

function releasesInCache(): string[] {
  const mirror = join(process.env.LAB_HOME ?? "/var/lib/kubelab", "cache/mirror");
  const versions = readdirSync(join(mirror, "registry/tags/kube-apiserver")).map((tag) => tag.slice(1));
  const newestOfEach = new Map(versions.sort(compareVersions).map((version) => [minorOf(version), version]));
  return [...newestOfEach.values()].map((version) => {
    const folder = join(scratch, version);
    mkdirSync(folder);
    for (const program of ["kubelet", "kubeadm"])
      symlinkSync(join(mirror, `dl/release/v${version}/bin/linux/amd64`, program), join(folder, program));
    for (const program of PROGRAMS.filter((name) => name !== "kubelet")) {
      const { layers } = JSON.parse(readFileSync(join(mirror, "registry/tags", program, `v${version}`), "utf8"));
      const layer = join(mirror, "registry/blobs", layers.at(-1).digest.replace("sha256:", ""));
      execFileSync("tar", ["-xf", layer, "-C", folder, "--strip-components=4", `./usr/local/bin/${program}`]);
    }
    return folder;
  });
}

const counts = new Map<string, number>();
let mismatches = 0;
let direction = "";

function count(what: string, { minor }: Release, name: string, problem: string | false | undefined): void {
  const kind = direction + what;
  counts.set(kind, (counts.get(kind) ?? 0) + 1);
  if (!problem) return;
  mismatches++;
  console.log(`MISMATCH 1.${minor} ${kind} ${name}: ${problem}`);
}

/** Each entry of the data is refused by its release, and accepted by the one before. */
function checkEntries(release: Release, before: Programs, now: Programs): void {
  function entry(kind: string, name: string, programs: string[], takes: (of: Programs, program: string) => boolean) {
    const problems = programs.flatMap((program) => [
      ...(takes(before, program) ? [] : [`${program} ${before.version} refuses it already`]),
      ...(takes(now, program) ? [`${program} ${now.version} accepts it`] : []),
    ]);
    count(kind, release, name, problems.join("; "));
  }
  for (const [program, patterns] of Object.entries(release.removedFlags))
    for (const pattern of patterns) {
      const flags = before.flags(program).filter((flag) => hasFlag([pattern], flag));
      for (const flag of flags.length > 0 ? flags : [pattern.replace("*", "")])
        entry("removed flags", `--${flag}`, [program], (of) => of.takesFlag(program, flag));
    }
  for (const gate of release.removedGates)
    entry("removed gates", gate, PROGRAMS, (of, program) => of.knowsGate(program, gate));
  for (const [gate, value] of Object.entries(release.lockedGates)) {
    // A lock refuses the other value and keeps this one, which a removal would not.
    const takesOther = (of: Programs, program: string): boolean =>
      of.takesGate(program, gate, !value) || (of === now && !of.takesGate(program, gate, value));
    entry("locked gates", `${gate}=${!value}`, PROGRAMS, takesOther);
  }
  for (const gate of release.removedKubeadmGates)
    entry("removed kubeadm gates", gate, ["kubeadm"], (of) => of.takesKubeadmGate(gate));
  for (const plugin of release.removedAdmissionPlugins)
    entry("removed admission plugins", plugin, ["kube-apiserver"], (of) => of.takesPlugin(plugin));
  for (const apiVersion of release.droppedApiVersions)
    entry("dropped API versions", apiVersion, ["kube-apiserver"], (of) => of.takesApiVersion(apiVersion));
}

/** Of these gates, those that a program refuses with that value, and whether for a lock. */
function refusedGates(programs: Programs, gates: string[], value: boolean): Map<string, boolean> {
  const refused = new Map<string, boolean>();
  for (let left = gates; left.length > 0; left = left.filter((gate) => !refused.has(gate))) {
    const found = programs.refusedGate("kube-scheduler", left, value);
    if (!found) break;
    refused.set(found.gate, found.isLocked);
  }
  return refused;
}

/** Whatever the release before accepts and this one refuses is in the data. */
function checkGaps(release: Release, before: Programs, now: Programs, gates: string[]): void {
  const look = (kind: string, name: string, isMissing: boolean): void =>
    count(`${kind} of the release before`, release, name, isMissing && `${now.version} refuses it; the data lacks it`);
  for (const program of PROGRAMS) {
    const kept = now.flags(program);
    for (const flag of before.flags(program)) {
      const isGone = !kept.includes(flag) && before.takesFlag(program, flag) && !now.takesFlag(program, flag);
      look("flags", `${program} --${flag}`, isGone && !hasFlag(release.removedFlags[program], flag));
    }
  }
  for (const value of [true, false]) {
    const refusedBefore = refusedGates(before, gates, value);
    const accepted = gates.filter((gate) => !refusedBefore.has(gate));
    const refused = refusedGates(now, accepted, value);
    for (const gate of accepted) {
      const isListed = refused.get(gate) ? release.lockedGates[gate] === !value : release.removedGates.includes(gate);
      look("gate values", `${gate}=${value}`, refused.has(gate) && !isListed);
    }
  }
  for (const gate of before.kubeadmGates())
    look("kubeadm gates", gate, !now.takesKubeadmGate(gate) && !release.removedKubeadmGates.includes(gate));
  const kept = now.plugins();
  for (const plugin of before.plugins()) {
    const isGone = !kept.includes(plugin) && !now.takesPlugin(plugin);
    look("admission plugins", plugin, isGone && !release.removedAdmissionPlugins.includes(plugin));
  }
}

const folders = positionals.length > 0 ? positionals.map((folder) => resolve(folder)) : releasesInCache();
const releases = folders.map((folder) => new Programs(folder));
if (releases.length < 2) throw new Error("Give the programs of at least two releases.");
for (const [at, now] of releases.slice(1).entries()) {
  const before = releases[at] as Programs;
  const release = data.minors.find(({ minor }) => minor === minorOf(now.version));
  if (!release) throw new Error(`The data does not know ${now.version}.`);
  if (minorOf(before.version) !== release.minor - 1)
    throw new Error(`${now.version} does not follow ${before.version}.`);
  console.log(`${before.version} to ${now.version}`);
  checkEntries(release, before, now);
  // The help leaves out stable and deprecated gates. Earlier releases and the data name most of those.
  const listed = releases.slice(0, at + 1).flatMap((each) => each.gates());
  const inData = data.minors.flatMap((each) => [
    ...each.removedGates,
    ...Object.keys(each.lockedGates),
    ...(each.added?.gates ?? []),
  ]);
  checkGaps(release, before, now, unique([...listed, ...inData]));

  console.log(`${now.version} back to ${before.version}`);
  direction = "going back: ";
  checkEntries(inReverse(release), now, before);
  checkGaps(inReverse(release), now, before, unique([...listed, ...now.gates(), ...inData]));
  direction = "";
}
for (const [kind, total] of [...counts].sort()) console.log(`${String(total).padStart(6)} ${kind}`);
console.log(`${String(mismatches).padStart(6)} mismatches`);
process.exitCode = mismatches > 0 ? 1 : 0;
