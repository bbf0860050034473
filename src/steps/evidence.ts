import type { HostReader, JobStatus } from "../host/types.js";
import { attempt } from "../util/reading.js";
import { lastLines } from "../util/text.js";
import type { Evidence } from "./step-error.js";
import { StepError } from "./step-error.js";

const LINES = 15;

async function gather(title: string, read: () => Promise<string>): Promise<Evidence[]> {
  const lines = lastLines((await attempt(read)).value ?? "", LINES);
  return lines.length > 0 ? [{ title, lines }] : [];
}

export function jobOutput(what: string, { stdout, stderr }: JobStatus): Evidence[] {
  const errors = lastLines(stderr, LINES - 5);
  const lines = [...lastLines(stdout, LINES - errors.length), ...errors];
  return lines.length > 0 ? [{ title: `The last lines of ${what}`, lines }] : [];
}

export function kubeletJournal(host: HostReader): Promise<Evidence[]> {
  return gather(`The kubelet's journal on ${host.name}`, () => host.kubeletLog(LINES));
}

export function staticPodLog(host: HostReader, pod: string): Promise<Evidence[]> {
  return gather(`The log of ${pod} on ${host.name}`, () => host.staticPodLog(pod, LINES));
}

/** Adds to a step's failure the log that explains it: that of the static pod which it names, or the kubelet's. */
export async function explained(error: unknown, host: HostReader, nodeName: string): Promise<unknown> {
  if (!(error instanceof StepError) || error.logs.length > 0) return error;
  const mirror = error.message.match(/static pod \S+\/(\S+)/)?.[1];
  const pod =
    mirror?.slice(0, -nodeName.length - 1) ??
    (/API/.test(error.message) ? "kube-apiserver" : /etcd/.test(error.message) ? "etcd" : undefined);
  const podLog = pod ? await staticPodLog(host, pod) : [];
  error.logs.push(...(podLog.length > 0 ? podLog : await kubeletJournal(host)));
  return error;
}
