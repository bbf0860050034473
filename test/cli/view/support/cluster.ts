import type { LockState } from "../../../../src/host/types.js";
import type { Node, Pod } from "../../../../src/kube/types.js";
import type { UnfinishedRun } from "../../../../src/survey/journal.js";

const readiness = (ready: boolean) => [{ type: "Ready", status: ready ? "True" : "False" }];

export function node(name: string, { ready = true, cordonedBy = "" } = {}): Node {
  return {
    metadata: { name, annotations: cordonedBy === "kuberoll" ? { "kuberoll.io/cordoned": "r-1" } : {} },
    spec: { unschedulable: cordonedBy !== "" },
    status: { conditions: readiness(ready), nodeInfo: { kubeletVersion: "v1.32.3" } },
  };
}

export function pod(name: string, nodeName: string, ready = true): Pod {
  return {
    metadata: { name, namespace: "shop" },
    spec: { nodeName, containers: [{ name: "main" }] },
    status: { phase: "Running", conditions: readiness(ready), containerStatuses: [{ name: "main", ready }] },
  };
}

const command = "kuberoll upgrade -i hosts.ini --to 1.33.4";
const since = "2026-03-01T14:00:00Z";

export const LOCK: LockState = {
  record: { format: 1, token: "lock-token", epoch: 1, holder: "ana@ops", command, since, renewals: 3 },
  ageMs: 0,
  released: false,
};

export const UNFINISHED: UnfinishedRun = {
  run: "r-1",
  playbook: "upgrade",
  path: ["1.33.4"],
  hosts: ["w2"],
  accepted: [],
  startedAt: since,
  startedBy: "ana@ops",
  command,
  begun: [],
  entries: new Map<string, unknown>([
    ["progress", { done: 10, total: 40, secondsLeft: 600 }],
    ["saved", "s3cret"],
  ]),
  inProgress: [{ host: "w2", step: "drain" }],
};
