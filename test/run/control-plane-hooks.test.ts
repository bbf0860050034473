import { expect, it } from "vitest";
import { atStep, isStep, KILLED, type ScenarioSpec, scenario } from "../support/scenario.js";

const vars = { kuberoll_before_control_plane: [{ shell: "out" }], kuberoll_after_control_plane: [{ shell: "in" }] };

function hooked(spec: ScenarioSpec = {}) {
  const s = scenario({ hosts: "cp1 w1 w2", vars, ...spec });
  return { ...s, ran: () => s.truth.shellRuns.map(({ host, script }) => `${host} ${script}`) };
}

it("go around each control plane's kubeadm and what it puts back, and no worker's", async () => {
  const s = hooked({ hosts: "cp1 cp2 cp3 w1 w2" });
  const { events } = (await s.upgrade()).exits(0);
  expect(s.ran()).toEqual(["cp1", "cp2", "cp3"].flatMap((host) => [`${host} out`, `${host} in`]));
  const steps = events
    .filter(({ type, host }) => type === "step-started" && host === "cp2")
    .map(({ step, hook }) => hook ?? step);
  expect(steps.join(" ")).toContain(
    "kuberoll_before_control_plane kubeadm_upgrade restore_edits kuberoll_after_control_plane",
  );
});

it("stay open while kubeadm has failed, and are closed by the resumed run", async () => {
  const s = hooked();
  s.world.failKubeadm("cp1", "exit-0-without-upgrading");
  expect((await s.upgrade()).exits(1).text).toContain("kuberoll_after_control_plane was not done");
  expect(s.ran()).toEqual(["cp1 out"]);
  s.world.clearKubeadmFaults("cp1");
  (await s.upgrade()).exits(0);
  expect(s.ran()).toEqual(["cp1 out", "cp1 in"]);
});

it("are closed when the run stops before kubeadm, and opened again", async () => {
  const s = hooked({ vars: { ...vars, kuberoll_after_uncordon: [{ shell: "other", when: "false" }] } });
  (
    await s.upgrade(
      "",
      atStep("cp1", "shell", (command) => command.signal()),
    )
  ).exits(130);
  expect(s.ran()).toEqual(["cp1 out", "cp1 in"]);
  (await s.upgrade()).exits(0);
  expect(s.ran()).toEqual(["cp1 out", "cp1 in", "cp1 out", "cp1 in"]);
});

it.each(["step-started", "step-finished"])("run once each when the process is killed at kubeadm's %s", async (type) => {
  const s = hooked();
  (
    await s.upgrade(
      "",
      atStep("cp1", "kubeadm_upgrade", (command) => command.kill(), type),
    )
  ).exits(KILLED);
  (await s.upgrade()).exits(0);
  expect(s.ran()).toEqual(["cp1 out", "cp1 in"]);
});

it("take no control plane out while another is down", async () => {
  const s = hooked({ hosts: "cp1 cp2 cp3 w1 w2" });
  const onEvent = (event) => isStep(event, "cp1", "install_kubeadm") && s.world.die("cp3");
  (await s.upgrade("", { onEvent })).exits(1);
  expect(s.ran()).toEqual([]);
});

it("do not run where kubeadm has nothing to do", async () => {
  const s = hooked({ of: { cp1: { controlPlaneVersion: "1.33.4" } } });
  const tasks = ["stage", "install_kubeadm", "kubeadm_upgrade"].map((step) => ({ [step]: null }));
  const kubeadmOnly = s.write("first.yml", [{ hosts: "cp1", tasks }]);
  (
    await s.run(
      `run ${kubeadmOnly} --to 1.33.4 --yes -e kuberoll_before_control_plane= -e kuberoll_after_control_plane=`,
    )
  ).exits(0);
  const whole = s.write("whole.yml", [
    { hosts: "cp1", tasks: [...tasks, { install_kubelet: null }, { restart_kubelet: null }] },
  ]);
  (await s.run(`run ${whole} --to 1.33.4 --yes --limit cp1`)).exits(0);
  expect([s.kubelets().cp1, s.ran()]).toEqual(["1.33.4", []]);
});
