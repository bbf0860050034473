import type { ServiceAction } from "../../host/types.js";
import { MINUTE } from "../../util/duration.js";
import { sh } from "../../util/shell.js";
import { type Remote, run } from "./remote.js";

export async function serviceState(remote: Remote, name: string): Promise<{ active: boolean; enabled: boolean }> {
  const script = sh`if systemctl -q is-active -- ${name}; then echo active; fi
if systemctl -q is-enabled -- ${name} 2>/dev/null; then echo enabled; fi`;
  const states = (await run(remote, `look at the service ${name}`, script)).split("\n");
  return { active: states.includes("active"), enabled: states.includes("enabled") };
}

export async function controlService(remote: Remote, name: string, action: ServiceAction): Promise<void> {
  // Enabling reloads systemd unless told not to, which on some runtimes takes devices from running containers.
  const flags = action === "enable" || action === "disable" ? ["--no-reload"] : [];
  const script = sh`systemctl ${[action, ...flags]} -- ${name}`;
  await run(remote, `${action} the service ${name}`, script, { timeoutMs: 10 * MINUTE });
}

export async function reboot(remote: Remote, bootId: string): Promise<void> {
  const script = sh`[ "$(cat /proc/sys/kernel/random/boot_id)" = ${bootId} ] || exit 0
systemd-run --quiet --description="kuberoll reboot" /bin/sh -c 'sleep 1; exec systemctl reboot'`;
  await run(remote, "reboot", script);
}
