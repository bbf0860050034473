import type { Finding } from "../../../../src/checks/types.js";
import type { Plan, PlanStep } from "../../../../src/plan/types.js";
import type { RunEvent, RunEventBody, RunSummary } from "../../../../src/run/events.js";

export const START = Date.parse("2026-03-01T14:00:00Z");

const STEPS = {
  stage: ["Download packages and images", 25],
  back_up: ["Back up etcd and /etc/kubernetes", 4],
  install_kubeadm: ["Install kubeadm", 4],
  kubeadm_upgrade: ["Run kubeadm upgrade", 60],
  cordon: ["Cordon", 0],
  drain: ["Drain", 18],
  install_kubelet: ["Install kubelet and kubectl", 5],
  restart_kubelet: ["Restart the kubelet", 6],
  settle: ["Wait until settled", 9],
  uncordon: ["Uncordon", 0],
  wait_for_workloads: ["Wait for evicted workloads", 3],
} as const;
type Kind = keyof typeof STEPS;

const KUBELET: Kind[] = ["cordon", "drain", "install_kubelet", "restart_kubelet", "settle", "uncordon"];
const KUBEADM: Kind[] = ["install_kubeadm", "kubeadm_upgrade"];

export function samplePlan({ controlPlanes = 3, workers = 5, path = ["1.33.4"] } = {}): Plan {
  const cps = Array.from({ length: controlPlanes }, (_, at) => `cp${at + 1}`);
  const ws = Array.from({ length: workers }, (_, at) => `w${at + 1}`);
  const plays: [string, string[], Kind[]][] = [
    ["Stage", [...cps, ...ws], ["stage"]],
    ["Back up", cps.slice(0, 1), ["back_up"]],
    ["Upgrade the control plane", cps, KUBEADM],
    ["Upgrade the control planes' kubelets", cps, KUBELET],
    ["Upgrade the workers", ws, [...KUBEADM, ...KUBELET, "wait_for_workloads"]],
  ];
  const steps = path.flatMap((version) =>
    plays.flatMap(([play, hosts, kinds]) =>
      hosts.flatMap((host) =>
        kinds.map(
          (step): PlanStep => ({ host, step, name: STEPS[step][0], play, version, estimatedSeconds: STEPS[step][1] }),
        ),
      ),
    ),
  );
  const change = (component: string) => ({ component, from: "1.32.3", to: path.at(-1) });
  const etcd = { component: "etcd", from: "3.5.16", to: "kubeadm's choice" };
  return {
    format: 1,
    createdAt: new Date(START).toISOString(),
    playbook: "upgrade",
    cluster: { endpoint: "https://api.example.test:6443" },
    path,
    nodes: [...cps, ...ws].map((host, at) => ({
      host,
      node: host,
      role: at < controlPlanes ? "control-plane" : "worker",
      changes: true,
      versions: at < controlPlanes ? [change("kubelet"), change("kube-apiserver"), etcd] : [change("kubelet")],
      podsToMove: at < controlPlanes ? [] : [`shop/web-${at}`, `shop/db-${at}`],
    })),
    addons: [change("kube-proxy")],
    unavailable: ["shop/admin has one replica, and is down while it moves."],
    maxUnavailable: 1,
    estimatedSeconds: steps.reduce((sum, { step }) => sum + STEPS[step as Kind][1], 0),
    leftBehind: [],
    findings: [],
    steps,
  };
}

export function finding(fields: Partial<Finding> = {}): Finding {
  const { subject = "shop/db" } = fields;
  return {
    id: "budget-blocks-drain",
    severity: "blocker",
    subject,
    message: `PodDisruptionBudget ${subject} allows no disruption.`,
    fix: "Add a replica or relax the budget.",
    ...fields,
  };
}

export function at(seconds: number, body: RunEventBody): RunEvent {
  return { time: new Date(START + seconds * 1000).toISOString(), ...body };
}

export const BUDGET_WAIT = "shop/db-0 cannot be evicted: PodDisruptionBudget shop/db needs 3 healthy pods and has 3";

/** The events of a run of `plan`, a host at a time. With `failOn`, that host's drain fails. */
export function sampleRun(plan: Plan, failOn?: string): RunEvent[] {
  const events: RunEvent[] = [];
  const upgraded = new Set<string>();
  let now = 0;
  const emit = (body: RunEventBody) => events.push(at(now, body));
  emit({ type: "run-started", run: "r-1", plan });
  let turnBegan = 0;
  for (const [index, { host, step, name, play, version }] of plan.steps.entries()) {
    const [before, after] = [plan.steps[index - 1], plan.steps[index + 1]];
    if (before?.play !== play) {
      const hosts = [...new Set(plan.steps.filter((each) => each.play === play).map((each) => each.host))];
      emit({ type: "play-started", play, version, hosts });
    }
    if (before?.play !== play || before.host !== host) {
      turnBegan = now;
      emit({ type: "host-started", host, play, version });
    }
    emit({ type: "step-started", host, step, name, version });
    if (step === "kubeadm_upgrade") emit({ type: "output", host, line: "[upgrade] Running preflight checks" });
    if (step === "drain") {
      emit({ type: "pod-evicted", host, pod: `shop/web-${index}`, workload: "Deployment shop/web" });
      emit({ type: "waiting", host, reason: BUDGET_WAIT });
    }
    const fails = step === "drain" && host === failOn;
    const seconds = fails ? 300 : STEPS[step as Kind][1];
    now += seconds;
    emit({ type: "step-finished", host, step, name, outcome: fails ? "failed" : "changed", seconds });
    if (step === "restart_kubelet") upgraded.add(host);
    if (fails || after?.play !== play || after.host !== host) {
      emit({ type: "host-finished", host, play, outcome: fails ? "failed" : "done", seconds: now - turnBegan });
      if (fails) break;
      emit({ type: "progress", done: index + 1, total: plan.steps.length, secondsLeft: plan.estimatedSeconds - now });
    }
  }
  const summary: RunSummary = {
    outcome: failOn ? "failed" : "done",
    exitCode: failOn ? 1 : 0,
    seconds: now,
    nodes: plan.nodes.map(({ host, role }) => ({
      host,
      role,
      before: "1.32.3",
      after: upgraded.has(host) ? plan.path.at(-1) : "1.32.3",
      apiServer: role === "worker" ? undefined : plan.path.at(-1),
      ready: true,
      cordoned: false,
    })),
    leftBehind: [],
    backups: [{ kind: "etcd", host: "cp1", path: "/backups/r-1/etcd.db", bytes: 5_452_595, sha256: "ab12".repeat(16) }],
    podsMoved: events.filter((event) => event.type === "pod-evicted").length,
    failure: failOn
      ? {
          host: failOn,
          step: "drain",
          message: "drain gave up after 5m",
          details: [`${BUDGET_WAIT}.`],
          logs: [{ title: "The last refusal", lines: ["429 Too Many Requests"] }],
          fix: "Add a replica or relax the budget, then run the same command again.",
        }
      : undefined,
    notes: failOn ? [`${failOn} is uncordoned again, at v1.32.3.`] : [],
  };
  emit({ type: "run-finished", summary });
  return events;
}

export function summaryOf(events: readonly RunEvent[]): RunSummary {
  const last = events.at(-1);
  if (last?.type !== "run-finished") throw new Error("the run did not finish");
  return last.summary;
}
