import type { Fault } from "./faults.js";
import { Random } from "./random.js";
import type { Scenario } from "./scenario.js";
import { type Result, Simulation } from "./simulation.js";

export function smallCluster(controlPlanes: number): Scenario {
  const names = Array.from({ length: controlPlanes }, (_, at) => `cp${at + 1}`);
  return {
    world: {
      version: "1.32.3",
      hosts: [
        ...names.map((name) => ({ name, role: "control-plane" as const })),
        { name: "w1", role: "worker" },
        { name: "w2", role: "worker" },
      ],
      workloads: [{ name: "shop/single", budget: { minAvailable: 1 } }],
    },
    playbook: "upgrade",
    to: "1.33.4",
    windows: [undefined],
    storage: [],
    hooked: ["w1"],
    scaleUp: ["shop/single"],
    consents: [],
  };
}

export function withFaults(
  scenario: Scenario,
  faults: (Pick<Fault, "kind" | "moment"> & Partial<Fault>)[],
): Promise<Result> {
  const whole = faults.map((fault): Fault => ({ nth: 1, phase: "before", delayMs: 0, lastsMs: 0, ...fault }));
  return new Simulation(scenario, whole, new Random(1), { onlyReruns: true }).run();
}

/** Kills a small cluster's upgrade before and after each of its writes in turn. Returns how many kills went wrong. */
export async function sweep(print: (line: string) => void): Promise<number> {
  const scenario = smallCluster(1);
  const { writes } = await withFaults(scenario, []);
  let failures = 0;
  for (let nth = 1; nth <= writes; nth++) {
    for (const phase of ["before", "after"] as const) {
      const { violation, struck } = await withFaults(scenario, [{ kind: "kill", moment: "write", nth, phase }]);
      if (!violation && struck.length === 1) continue;
      print(
        `A kill ${phase} write ${nth} ${violation ? `breaks "${violation.rule}": ${violation.message}` : "never struck"}`,
      );
      failures++;
    }
  }
  print(`${2 * writes} kills, ${failures} violations`);
  return failures;
}
