import type { Host, HostReader, Job } from "../host/types.js";
import { type Clock, sleep } from "../util/clock.js";
import { formatDuration, MINUTE, SECOND } from "../util/duration.js";
import { InterruptedError, KuberollError, LinkError } from "../util/errors.js";

const RETRY_MS = SECOND;
/** A host that is booting or shutting down refuses logins for a moment. */
const REFUSAL_TIMEOUT_MS = MINUTE;

/** `direct` calls are left as they are: their callers fail over to another host, or start a stream afresh. */
type Handling = "read" | "write" | "direct";

const READER_HANDLING: Record<Exclude<keyof HostReader, "name">, Handling> = {
  facts: "read",
  installedPackages: "read",
  readFile: "read",
  readFolder: "read",
  exists: "read",
  freeBytes: "read",
  findRelease: "read",
  findUpdates: "read",
  findImages: "read",
  renderManifests: "read",
  askKubelet: "read",
  askInstalledKubelet: "read",
  askKubeadm: "read",
  findContainerd: "read",
  askContainerd: "read",
  staticContainers: "read",
  kubeletLog: "direct",
  staticPodLog: "direct",
  http: "read",
  canConnect: "read",
  servedCertificateExpiry: "read",
  serviceState: "read",
  jobStatus: "read",
  readLock: "direct",
  readJournal: "direct",
  readHistory: "direct",
  etcdHealth: "direct",
  apiGet: "direct",
  apiWatch: "direct",
};

const HANDLING: Record<Exclude<keyof Host, "name">, Handling> = {
  ...READER_HANDLING,
  startJob: "write",
  removeJob: "write",
  writeFile: "write",
  removeFile: "write",
  pushBinary: "direct",
  saveKubelet: "write",
  restartKubelet: "write",
  controlService: "write",
  reboot: "write",
  stopContainer: "write",
  signalContainer: "write",
  tidy: "write",
  requestKubeletCertificate: "write",
  installKubeletCertificate: "write",
  signKubeletCertificate: "write",
  restoreManifest: "write",
  pruneEtcdCopies: "write",
  claimLock: "direct",
  releaseLock: "direct",
  writeJournal: "direct",
  writeHistory: "direct",
  etcdSnapshot: "direct",
  receiveSnapshot: "direct",
  replaceEtcdData: "write",
  configArchive: "direct",
  apiRequest: "direct",
};

export function isWrite(method: string | symbol): boolean {
  return HANDLING[method as keyof typeof HANDLING] === "write";
}

export interface Persistence {
  clock: Clock;
  timeoutMs: number;
  /** Throws unless the lock is ours. */
  beforeWrite(): Promise<void>;
  /** Awaited before each try of a write. `stopsStaticPods` tells whether this one can. */
  beforeChange?(host: Host, stopsStaticPods: () => Promise<boolean>): Promise<void>;
  mustStop(): boolean;
  onWait(reason: string): void;
}

/** Tries again, for as long as the host may be away, whenever the link to it fails. */
export async function persist<T>(
  hostName: string,
  { clock, timeoutMs, mustStop, onWait }: Persistence,
  call: () => Promise<T>,
): Promise<T> {
  let firstFailure: number | undefined;
  let firstRefusal: number | undefined;
  for (let tries = 1; ; tries++) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof LinkError) || error.fault === "host-key") throw error;
      const now = clock.now();
      firstFailure ??= now;
      firstRefusal = error.isTransient ? undefined : (firstRefusal ?? now);
      if (firstRefusal !== undefined && now - firstRefusal > REFUSAL_TIMEOUT_MS) throw error;
      // A laptop that slept through the whole allowance still gets a few tries when it wakes.
      if (now - firstFailure >= timeoutMs && tries > 5) {
        throw new KuberollError(`${hostName} has been out of reach for ${formatDuration(now - firstFailure)}`, {
          details: [error.message],
          fix: "Bring it back, then run the same command again. Work that was under way on it goes on by itself.",
        });
      }
      if (mustStop()) throw new InterruptedError(`${hostName}: stopped while it was out of reach`);
      if (tries === 1) onWait(`${hostName} to be reachable again`);
      await sleep(clock, RETRY_MS);
    }
  }
}

async function disrupts(host: Host, method: string | symbol, args: readonly unknown[]): Promise<boolean> {
  if (method === "startJob") return ["kubeadm-upgrade", "install-containerd"].includes((args[1] as Job).kind);
  if (method === "signalContainer") return true;
  // Starting a kubelet that is down may be what the other control planes need.
  return method === "reboot" || (method === "restartKubelet" && (await host.serviceState("kubelet")).active);
}

/** The host as steps see it. Every write is safe to repeat, so one whose reply was lost is simply sent again. */
export function reliableHost(host: Host, persistence: Persistence): Host {
  return new Proxy(host, {
    get(target: Host, property: string | symbol): unknown {
      const member: unknown = Reflect.get(target, property);
      if (typeof member !== "function") return member;
      const handling = HANDLING[property as keyof typeof HANDLING] ?? "direct";
      if (handling === "direct") return member.bind(target);
      return (...args: unknown[]) =>
        persist(host.name, persistence, async () => {
          if (handling === "write") {
            await persistence.beforeChange?.(target, () => disrupts(target, property, args));
            await persistence.beforeWrite();
          }
          return member.apply(target, args);
        });
    },
  });
}
