export { openSite, type SiteOptions } from "./backend/site.js";
export type { AdminHost, Backend, BackendContext, BackendSession, Site } from "./backend/types.js";
export type { Finding, Severity } from "./checks/types.js";
export { type ExecuteIo, execute, PlanBlockedError, planRun } from "./engine.js";
export {
  createFakeWorld,
  type FakeWorld,
  fakeBackend,
  type HostSpec,
  type WorkloadSpec,
  type WorldSpec,
} from "./fake/index.js";
export type { HostFacts } from "./host/facts.js";
export type { Host, HostReader, Job, JobStatus } from "./host/types.js";
export { inventoryFromText, loadInventory } from "./inventory/load.js";
export type { Inventory, InventoryHost, InventoryOptions } from "./inventory/types.js";
export type { PlanRequest } from "./plan/request.js";
export type { Plan, PlanStep } from "./plan/types.js";
export { loadPlaybook } from "./playbook/load.js";
export type { Playbook } from "./playbook/types.js";
export type { RunRequest } from "./run/context.js";
export type { RunEvent, RunIo, RunSummary } from "./run/events.js";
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
