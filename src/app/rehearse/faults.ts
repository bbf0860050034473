import type { FakeWorld } from "../../drivers/fake/index.js";
import type { Plan } from "../../plan/types.js";
import type { RunEvent } from "../../run/events.js";
import { allSteps } from "../../steps/index.js";
import type { Step } from "../../steps/step.js";
import { MINUTE } from "../../util/duration.js";
import { InputError } from "../../util/errors.js";
import { listOf } from "../../util/text.js";

interface FaultKind {
  /** It strikes as the step that upgrades this first begins on the host. */
  upgrading: Step["upgrades"];
  what: string;
  strike(world: FakeWorld, host: string, version: string | undefined): void;
}

const KINDS: Record<string, FaultKind> = {
  "never-returns": {
    upgrading: "kubelet",
    what: "it goes down for good",
    strike: (world, host) => world.die(host),
  },
  "bad-kubelet": {
    upgrading: "kubelet",
    what: "its new kubelet cannot start",
    strike: (world, host, version) => world.breakKubelet(host, version),
  },
  "kubeadm-fails": {
    upgrading: "manifests",
    what: "kubeadm fails",
    strike: (world, host) => world.failKubeadm(host, "exit-1-in-preflight"),
  },
  reboots: {
    upgrading: "kubelet",
    what: "it loses power and boots again",
    strike: (world, host) => world.crash(host),
  },
  "link-drops": {
    upgrading: "manifests",
    what: "it cannot be reached for a minute",
    strike: (world, host) => world.cut(host, MINUTE),
  },
};

export interface Fault extends FaultKind {
  host: string;
  name: string;
  step: string | undefined;
}

/** From `HOST:KIND`. */
export function parseFault(text: string): Fault {
  const [, host = "", name = ""] = text.match(/^(.+):([^:]*)$/) ?? [];
  const kind = Object.hasOwn(KINDS, name) ? KINDS[name] : undefined;
  const step = [...allSteps.values()].find(({ upgrades }) => upgrades === kind?.upgrading)?.name;
  if (kind) return { ...kind, host, name, step };
  throw new InputError(`--fault ${text} is not a known fault`, {
    fix: `Write HOST:KIND, as in w3:never-returns. The kinds are ${Object.keys(KINDS).join(", ")}.`,
  });
}

/** A fault that never struck would make the rehearsal look better than it is. */
export function checkFaults(faults: readonly Fault[], { steps }: Plan): void {
  for (const { host, name, step } of faults) {
    const hosts = [...new Set(steps.filter((each) => each.step === step).map((each) => each.host))];
    if (hosts.includes(host)) continue;
    throw new InputError(`--fault ${host}:${name} cannot strike: the plan has no ${step} step on ${host}`, {
      fix: hosts.length > 0 ? `Name a host that has one: ${listOf(hosts, 10)}.` : "Leave the fault out.",
    });
  }
}

/** Returns a function to give each event to. It strikes the faults that are due, and returns a notice of each. */
export function faultStriker(world: FakeWorld, faults: readonly Fault[]): (event: RunEvent) => RunEvent[] {
  const waiting = new Set(faults);
  return (event) => {
    if (event.type !== "step-started" || event.hook) return [];
    const { host, step, version, time } = event;
    return [...waiting]
      .filter((fault) => fault.host === host && fault.step === step)
      .map((fault) => {
        waiting.delete(fault);
        fault.strike(world, host, version);
        return { time, type: "notice", level: "warning", host, message: `Fault ${fault.name}: ${fault.what}.` };
      });
  };
}
