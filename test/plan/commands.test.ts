import { isDeepStrictEqual } from "node:util";
import { expect, it } from "vitest";
import { commandsOf } from "../../src/host/job-commands.js";
import { atStep, NEW, type ScenarioSpec, scenario } from "../support/scenario.js";

type Scenario = ReturnType<typeof scenario>;
const KUBELET = "/var/lib/kubelet/config.yaml";
const THREE = "cp1 cp2 cp3 w1 w2";

/** The plan's commands, once they are seen to be those of the jobs that the run then starts. */
async function planned(s: Scenario, line: string, kind = "apt") {
  const { steps } = (await s.run(`${line} --dry-run --json -v`)).exits(0).json;
  const versions = Object.fromEntries(s.truth.hosts().map(({ name, installed }) => [name, installed]));
  s.calls.length = 0;
  (await s.run(`${line} --yes`)).exits(0);
  const started = s.calls.filter(({ method }) => method === "startJob");
  for (const { name } of s.truth.hosts()) {
    const node = { install: { kind }, versions: versions[name] };
    // A host that asks a later version's programs stages that early, and finds it there when its turn comes.
    const jobs = started.flatMap(({ host, args }) => (host === name ? args[1] : []));
    const isEarly = (job, at) => job.kind === "stage" && jobs.slice(at + 1).some((it) => isDeepStrictEqual(it, job));
    expect(steps.flatMap(({ host, commands = [] }) => (host === name ? commands : []))).toEqual(
      jobs.flatMap((job, at) => (isEarly(job, at) ? [] : commandsOf(job, node))),
    );
  }
  return steps.flatMap(({ commands = [] }) => commands).join("\n");
}

it.each<[string, ScenarioSpec, string, RegExp]>([
  ["three control planes", { hosts: THREE }, NEW, /phase preflight.*\n.*--skip-phases=preflight/],
  [
    "API servers that are not stopped",
    { hosts: THREE, vars: { kuberoll_stand_down: false } },
    NEW,
    /apply v1.33.4 --yes$/m,
  ],
  ["an external etcd", { hosts: THREE, externalEtcd: true }, NEW, /--yes --etcd-upgrade=false/],
  [
    "removed add-ons",
    { removedAddons: ["coredns", "kube-proxy"] },
    NEW,
    /--skip-phases=addon.coredns,addon.kube-proxy/,
  ],
  ["two minors, from a kubeadm without phases", { hosts: THREE, version: "1.30.3" }, "1.32.3", /apply v1.31.4 --yes$/m],
  [
    "ignored checks",
    { vars: { kuberoll_ignore_preflight_errors: ["Swap"] } },
    NEW,
    /node .*--ignore-preflight-errors=Swap/,
  ],
  [
    "an accepted blocker",
    { of: { cp1: { kernel: "4.18.0" } } },
    `${NEW} --accept kernel-too-old`,
    /SystemVerification/,
  ],
])("foresees the commands with %s", async (_, spec, to, expected) => {
  expect(await planned(scenario(spec), `upgrade --to ${to}`)).toMatch(expected);
});

it.each(["dnf", "binary"] as const)("foresees them with %s", async (install) => {
  const s = scenario({ of: { cp1: { install }, w1: { install }, w2: { install } } });
  expect(await planned(s, `upgrade --to ${NEW}`, install)).toMatch(install === "dnf" ? /^rpm -U/m : /^mv /m);
});

it("foresees the patches that --keep-edits writes, on that host alone", async () => {
  const s = scenario();
  s.world.writeFile("w1", KUBELET, `${s.truth.file("w1", KUBELET)}maxPods: 50\n`);
  expect((await planned(s, `upgrade --to ${NEW} --keep-edits`)).match(/--patches=/g)).toHaveLength(1);
});

it("foresees what is left of an interrupted run", async () => {
  const s = scenario({ hosts: THREE });
  (
    await s.upgrade(
      "",
      atStep("cp1", "kubeadm_upgrade", (command) => command.signal(), "step-finished"),
    )
  ).exits(130);
  expect(await planned(s, `upgrade --to ${NEW}`)).not.toContain("upgrade apply");
});

it.each([
  ["os-patch", "upgrade --with-new-pkgs"],
  ["renew-certs", "kubeadm certs renew all"],
])("foresees those of %s", async (playbook, command) => {
  expect(await planned(scenario(), `run ${playbook}`)).toContain(command);
});

it("shows them in the terminal with -v, and only then", async () => {
  const s = scenario();
  expect((await s.run(`plan --to ${NEW} -v`)).stdout).toMatch(/Run kubeadm upgrade.*\n +\$ \S+kubeadm upgrade apply/);
  expect((await s.run(`plan --to ${NEW}`)).stdout).not.toContain("$ ");
});
