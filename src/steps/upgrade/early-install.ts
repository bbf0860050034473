import { SECOND } from "../../util/duration.js";
import { requireTarget, type StepContext } from "../step.js";
import { installedPackages, outdatedPackages, recordedHolds } from "./packages.js";

/** Pods that stop sooner would be gone before the install ends, and other nodes' evictions are still going out. */
const HEAD_START_MS = 3 * SECOND;

/** One try: `install_kubelet` looks again, and repairs and reports whatever went wrong here. */
async function installClients(context: StepContext<unknown>): Promise<void> {
  const version = requireTarget(context);
  const facts = await installedPackages(context);
  const packages = outdatedPackages(facts, version, ["kubeadm", "kubectl"]);
  // Finishing an interrupted transaction may restart anything, so that waits for the drain's end.
  if (packages.length === 0 || facts.install.interrupted) return;
  const hold = await recordedHolds(context, facts);
  await context.runJob({ kind: "install", version, packages, hold, onlyInert: true });
}

/**
 * kubeadm and kubectl are no services, so they can go in while evicted pods stop, if their packages do nothing else.
 * `drain` keeps saying so while they do. A task or hook between the drain and the install may be what the install needs.
 */
export async function withEarlyInstall<T>(
  context: StepContext<unknown>,
  drain: (whileStopping: () => void) => Promise<T>,
): Promise<T> {
  let installing: Promise<PromiseSettledResult<void>[]> | undefined;
  let dueAt: number | undefined;
  const result = await drain(() => {
    dueAt ??= context.clock.now() + HEAD_START_MS;
    if (context.run.nextStep === "install_kubelet" && context.clock.now() >= dueAt)
      installing ??= Promise.allSettled([installClients(context)]);
  }).finally(() => installing);
  const [outcome] = (await installing) ?? [];
  if (outcome?.status === "rejected") throw outcome.reason;
  return result;
}
