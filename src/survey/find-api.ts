import type { HostReader } from "../host/types.js";
import { ApiDownError, ApiReader } from "../kube/client.js";
import { Collection, systemPath } from "../kube/paths.js";
import type { Clock } from "../util/clock.js";
import { formatDuration, SECOND } from "../util/duration.js";
import { messageOf } from "../util/errors.js";

/** Unlike /version, it cannot be answered without etcd. */
const FROM_ETCD = systemPath(Collection.configMaps, "kubeadm-config");
const TIMEOUT_MS = 2 * SECOND;
/** An API server whose etcd is away takes connections and then says nothing. */
const SILENCE_MS = 6 * SECOND;

/** Asks all control planes at once, and returns a reader that begins with the first to answer. */
export async function findApi(controlPlanes: readonly HostReader[], clock: Clock): Promise<ApiReader> {
  if (controlPlanes.length === 0) throw new ApiDownError("No API server answers: no control plane was reached");
  const reasons = controlPlanes.map(({ name }) => `${name}: no reply within ${formatDuration(SILENCE_MS)}`);
  let isDecided = false;
  const onOutage = (): void => {
    if (isDecided) throw new ApiDownError("No longer asked");
  };
  const answers = controlPlanes.map(async (host, at) => {
    try {
      await new ApiReader([host], { clock, timeoutMs: TIMEOUT_MS, onOutage }).find(FROM_ETCD);
      return at;
    } catch (error) {
      reasons[at] = messageOf(error).replace("No API server answers: ", "");
      throw error;
    }
  });
  const at = await new Promise<number | undefined>((resolve) => {
    const cancel = clock.after(SILENCE_MS, () => resolve(undefined));
    void Promise.any(answers)
      .then(resolve, () => resolve(undefined))
      .finally(cancel);
  });
  isDecided = true;
  if (at === undefined) throw new ApiDownError(`No API server answers: ${reasons.join("; ")}`);
  return new ApiReader(controlPlanes, { clock, timeoutMs: TIMEOUT_MS }, { at });
}
