import type { Variables } from "../../ansible/inventory/types.js";
import type { Finding } from "../../checks/types.js";
import { integer, readVariable, text, yesOrNo } from "../../survey/variable-kinds.js";
import { type HostPlay, willRun, willUpgrade } from "../schedule-types.js";

/** One of Kubespray's upgrade variables that kuberoll does not follow. */
interface Unfollowed {
  name: string;
  bearsOn(hostPlay: HostPlay): boolean;
  asksForMore(vars: Variables, name: string): boolean;
  instead: string;
  fix: string;
  /** What kuberoll does instead is only more careful. */
  isHarmless?: boolean;
}

const isOn = (vars: Variables, name: string): boolean => readVariable(vars, name, yesOrNo) === true;
const isOff = (vars: Variables, name: string): boolean => readVariable(vars, name, yesOrNo) === false;
const drains = (hostPlay: HostPlay): boolean => willRun(hostPlay, "drains");
const upgrades = (hostPlay: HostPlay): boolean => willUpgrade(hostPlay, "kubelet");
const CAREFUL = { bearsOn: drains, fix: "Nothing, unless you count on it.", isHarmless: true };

const UNFOLLOWED: Unfollowed[] = [
  {
    name: "drain_pod_selector",
    bearsOn: drains,
    asksForMore: (vars, name) => Boolean(readVariable(vars, name, text)),
    instead: "A drain goes by kuberoll_drain_rules alone.",
    fix: "Give the pods that must stay `action: skip` in kuberoll_drain_rules, and pass -e drain_pod_selector=.",
  },
  {
    name: "system_upgrade",
    bearsOn: upgrades,
    asksForMore: isOn,
    instead: "An upgrade leaves the system's other packages as they are.",
    fix: "Pass -e system_upgrade=false, and patch the hosts with `kuberoll run os-patch`.",
  },
  {
    ...CAREFUL,
    name: "drain_fallback_enabled",
    asksForMore: isOn,
    instead: "Only kuberoll_drain_rules can have a pod deleted past its PodDisruptionBudget.",
  },
  {
    ...CAREFUL,
    name: "drain_retries",
    asksForMore: (vars, name) => (readVariable(vars, name, integer) ?? 0) > 0,
    instead: "A drain keeps trying until its timeout, and a worker gets one more try at the end.",
  },
  {
    ...CAREFUL,
    name: "upgrade_node_fail_if_drain_fails",
    asksForMore: isOff,
    instead: "A node whose drain fails is not changed, and the run fails in the end.",
  },
  {
    ...CAREFUL,
    name: "upgrade_node_uncordon_after_drain_failure",
    asksForMore: isOff,
    instead: "A node whose drain fails goes back into service.",
  },
  {
    ...CAREFUL,
    name: "serial",
    bearsOn: upgrades,
    asksForMore: (vars, name) => vars.origin(name) === "-e",
    instead: "As many workers go at once as --max-unavailable allows.",
  },
];

export function checkKubesprayVariables(hostPlays: readonly HostPlay[]): Finding[] {
  return UNFOLLOWED.flatMap(({ name, bearsOn, asksForMore, instead, fix, isHarmless }): Finding[] => {
    const asking = hostPlays.filter(
      (hostPlay) => hostPlay.vars.has(name) && bearsOn(hostPlay) && asksForMore(hostPlay.vars, name),
    );
    if (!asking[0]) return [];
    return [
      {
        id: "unsupported-variable",
        severity: isHarmless ? "warning" : "blocker",
        subject: name,
        hosts: [...new Set(asking.map(({ hostName }) => hostName))],
        message: `${asking[0].vars.origin(name)} sets Kubespray's ${name}, which does not apply here. ${instead}`,
        fix,
        ifAccepted: isHarmless ? undefined : `${name} has no effect.`,
      },
    ];
  });
}
