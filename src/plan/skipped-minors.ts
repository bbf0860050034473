import { kubeadmLag, supportedLag } from "../kube/releases/skew.js";
import type { HostOfPlay } from "../steps/context.js";
import { isOlder, minorOf } from "../util/version.js";
import { stepOf } from "./host-tasks.js";
import type { Play, Playbook } from "./playbook/types.js";

/** A play with `skip_minors` takes a node out as seldom as a path of several minors allows. */

function mayStay(kubelet: string, next: string): boolean {
  return minorOf(next) - minorOf(kubelet) <= Math.min(supportedLag(kubelet), kubeadmLag(next));
}

/** A kubelet takes over its predecessor's running pods only from the minor before, so it skips only in a drain. */
function isDrained({ tasks }: Play, host: HostOfPlay): boolean {
  return tasks
    .filter(({ when }) => when.length === 0)
    .map(stepOf)
    .some((step) => step.effect === "drains" && step.appliesTo?.(host) !== false);
}

/** Whether the host leaves the play for a later version than `host.target`. One that it has begun it finishes. */
export function skipsMinor(play: Play, host: HostOfPlay, hasBegun: (version: string) => boolean): boolean {
  const { member, path, target } = host;
  let kubelet = member?.kubeletVersion;
  if (!play.skipMinors || !kubelet || !isDrained(play, host)) return false;
  for (const [at, version] of path.entries()) {
    const next = path[at + 1];
    const stays: boolean = next !== undefined && mayStay(kubelet, next) && !hasBegun(version);
    if (version === target) return stays;
    if (!stays && isOlder(kubelet, version)) kubelet = version;
  }
  return false;
}

/** What is left of the play at a minor that is skipped: only that minor's kubeadm makes its migrations. */
export function inServicePart(play: Play): Play {
  const tasks = play.tasks.flatMap((task) => (stepOf(task).inService ? { ...task, inService: true } : []));
  return { ...play, name: `${play.name}: kubeadm only, with no drain`, serial: [], tasks };
}

export function withEveryMinor(playbook: Playbook): Playbook {
  return { ...playbook, plays: playbook.plays.map((play) => ({ ...play, skipMinors: false })) };
}
