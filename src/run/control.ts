import { actorName, actorOf } from "../host/actor.js";
import type { Site } from "../host/backend.js";
import type { Host } from "../host/types.js";
import { ApiClient, ApiReader } from "../kube/client.js";
import { LiveCluster } from "../kube/live-cluster.js";
import type { UnfinishedRun } from "../survey/journal.js";
import { controlPlanesOf } from "../survey/members.js";
import { readSettings } from "../survey/settings.js";
import { reachedControlPlanes } from "../survey/survey.js";
import type { Survey } from "../survey/types.js";
import { BlockedError, InterruptedError } from "../util/errors.js";
import { maskSecrets } from "../util/mask.js";
import { OWN_VERSION } from "../util/own-version.js";
import type { Control, ToolOptions, Tools } from "./context.js";
import type { RunEventBody, RunIo } from "./events.js";
import { HistoryWriter } from "./history.js";
import { Journal } from "./journal.js";
import { ClusterLock } from "./lock.js";
import { type Persistence, reliableHost } from "./reliable-host.js";
import { recordedText } from "./scrub.js";
import { waiter } from "./wait.js";

export function emitter({ clock, inventory }: Site, io: RunIo): (event: RunEventBody) => void {
  return (event) => io.emit({ time: new Date(clock.now()).toISOString(), ...maskSecrets(event, inventory.secrets()) });
}

/** Takes the cluster's lock, and starts watching the cluster. */
export async function takeControl(
  site: Site,
  survey: Survey,
  command: string,
  io: RunIo,
  given?: string,
): Promise<Control> {
  const { clock, admin } = site;
  const emit = emitter(site, io);
  const controlPlanes = reachedControlPlanes(site, survey);
  const first = controlPlanesOf(survey).find((member) => member.facts)?.host;
  if (!first) throw new BlockedError("No control plane could be reached", { fix: "See `kuberoll status`." });
  const settings = readSettings(first.vars);
  const clusterSize = Math.max(controlPlanesOf(survey).length, survey.unfinished?.controlPlanes ?? 0);
  const reason = given && recordedText(given, site.inventory.secrets());
  const origin = { ...actorOf(admin), version: OWN_VERSION, command, reason };
  const lock = await ClusterLock.acquire({
    controlPlanes,
    clusterSize,
    clock,
    stop: io.stop,
    identity: { token: admin.uniqueId(), holder: actorName(origin), command, reason },
    timeoutMs: settings.reconnectTimeoutMs,
    onWait: (reason) => emit({ type: "waiting", reason }),
  });
  const history = new HistoryWriter({
    controlPlanes,
    clusterSize,
    lock,
    clock,
    timeoutMs: settings.reconnectTimeoutMs,
    origin,
    secrets: () => site.inventory.secrets(),
    warn: (message) => emit({ type: "notice", level: "warning", message }),
  });
  const preference = { at: 0 };
  const cluster = new LiveCluster(new ApiReader(controlPlanes, undefined, preference), clock);
  cluster.start();

  function tools({
    hostName,
    settings: { readyTimeoutMs, reconnectTimeoutMs: timeoutMs },
    mustStop,
    beforeChange,
  }: ToolOptions): Tools {
    const subject = hostName ?? "The run";
    const onWait = (reason: string): void => emit({ type: "waiting", host: hostName, reason });
    const stops = (): boolean => {
      if (lock.isLost) throw lock.lost();
      return mustStop();
    };
    const persistence: Persistence = {
      clock,
      timeoutMs,
      mustStop: stops,
      onWait,
      beforeWrite: () => lock.confirm(),
      beforeChange,
    };
    const onOutage = (isFirst: boolean): void => {
      if (stops()) throw new InterruptedError(`${subject}: stopped while the API was away`);
      if (isFirst) onWait("the API to answer");
    };
    return {
      host: (name, wrap = (host): Host => host) => reliableHost(wrap(site.host(name)), persistence),
      api: new ApiClient(controlPlanes, { clock, timeoutMs, onOutage }, preference, persistence.beforeWrite),
      directApi: new ApiClient(controlPlanes, undefined, preference, persistence.beforeWrite),
      waitUntil: waiter({
        clock,
        cluster,
        subject,
        timeoutMs: readyTimeoutMs,
        outageTimeoutMs: timeoutMs,
        mustStop: stops,
        onWait,
        onWaited: (timing) => emit({ type: "waited", host: hostName, ...timing }),
      }),
      persistence,
    };
  }

  const newRun = admin.uniqueId();
  function openJournal(unfinished: UnfinishedRun | undefined, keptOn = controlPlanes): Journal {
    const run = unfinished?.run ?? newRun;
    const timeoutMs = settings.reconnectTimeoutMs;
    return new Journal({ run, controlPlanes: keptOn, clusterSize, lock, clock, timeoutMs }, unfinished?.entries);
  }

  async function release(): Promise<void> {
    cluster.stop();
    await lock.release();
  }
  return {
    site,
    origin,
    lock,
    history,
    controlPlanes,
    clusterSize,
    cluster,
    settings,
    emit,
    tools,
    openJournal,
    release,
  };
}
