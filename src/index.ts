export { inventoryFromText, loadInventory } from "./ansible/inventory/load.js";
export type { Inventory, InventoryHost, InventoryOptions } from "./ansible/inventory/types.js";
export { type ExecuteIo, execute, PlanBlockedError } from "./app/execute.js";
export { type History, listHistory } from "./app/history.js";
export { loadPlaybook } from "./app/load-playbook.js";
export { planRun } from "./app/plan.js";
export { openSite, type SiteOptions } from "./app/site.js";
export { listVersions, type TargetVersion, type Versions } from "./app/versions.js";
export type { Finding, Severity } from "./checks/types.js";
export {
  createFakeWorld,
  type FakeWorld,
  fakeBackend,
  type HostSpec,
  type WorkloadSpec,
  type WorldSpec,
} from "./drivers/fake/index.js";
export type { AdminHost, Backend, BackendContext, BackendSession, Site } from "./host/backend.js";
export type { HostFacts } from "./host/facts.js";
export type { Host, HostReader, Job, JobStatus } from "./host/types.js";
export { loadReleases } from "./kube/releases/load.js";
export type { ReleaseData } from "./kube/releases/schema.js";
export type { Playbook } from "./plan/playbook/types.js";
export type { PlanRequest } from "./plan/request.js";
export type { Plan, PlanStep } from "./plan/types.js";
export type { RunRequest } from "./run/context.js";
export type { RunEvent, RunIo, RunSummary } from "./run/events.js";
export type { Attempt, PastRun } from "./survey/history.js";
export { type SurveyOptions, surveyCluster } from "./survey/survey.js";
export type { Member, Survey } from "./survey/types.js";
export type { Clock } from "./util/clock.js";
export {
  BlockedError,
  CommandError,
  ExitCode,
  InputError,
  InterruptedError,
  KuberollError,
  LinkError,
  LockedError,
} from "./util/errors.js";
