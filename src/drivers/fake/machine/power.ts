import { SECOND } from "../../../util/duration.js";
import { swapInFstab } from "../../linux/facts/boot.js";
import { digest } from "../memo.js";
import type { Model } from "../model.js";
import type { Machine } from "../state.js";
import { FSTAB, fileAt } from "./files.js";
import { restartKubelet, stopKubelet } from "./kubelet.js";
import { stopStaticPods } from "./static-pods.js";

export const BOOT_MS = 40 * SECOND;
const ETCD_CATCH_UP_MS = 45 * SECOND;

export function newBootId(model: Model): string {
  return digest(`boot ${model.uniqueId()}`).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Cuts the power. The host boots after `downMs`, or never if that is infinite. */
export function powerOff(model: Model, machine: Machine, downMs: number): void {
  if (machine.power === "dead") return;
  machine.power = Number.isFinite(downMs) ? "off" : "dead";
  for (const job of Object.values(machine.jobs)) if (job.state === "running") job.state = "lost";
  stopKubelet(model, machine);
  stopStaticPods(model, machine, Object.values(machine.staticPods));
  if (machine.etcdUpAt !== undefined) model.later(0, { type: "etcd-member-changes", subject: machine.name });
  if (machine.power === "off")
    model.later(downMs, { type: "power-on", subject: machine.name, token: machine.kubelet.run });
  model.wake(machine);
}

export function powerOn(model: Model, machine: Machine): void {
  if (machine.power !== "off") return;
  const swapIsOn = swapInFstab(fileAt(machine, FSTAB)?.content ?? "").length > 0;
  Object.assign(machine, { power: "on", bootId: newBootId(model), rebootRequired: false, hasRebooted: true, swapIsOn });
  if (machine.etcdUpAt !== undefined) {
    machine.etcdUpAt = model.now + ETCD_CATCH_UP_MS;
    model.later(ETCD_CATCH_UP_MS, { type: "etcd-member-changes", subject: machine.name });
  }
  for (const service of Object.values(machine.services)) service.active = service.enabled;
  if (machine.services.kubelet?.enabled !== false) restartKubelet(model, machine);
}
