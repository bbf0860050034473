import { z } from "zod";
import type { AdminHost } from "../../host/backend.js";
import type { Host, ServiceAction } from "../../host/types.js";
import { sh } from "../../util/shell.js";
import { defineStep } from "../step.js";
import { asStepError } from "../step-error.js";
import { flag, oneOf, word } from "./argument-types.js";
import { runOnAdminHost } from "./place-of-work.js";

const args = z
  .strictObject({
    name: word.regex(/^\w[\w:.@\\-]*$/, { error: "must be a systemd unit's name" }).describe("The systemd unit."),
    state: oneOf("started", "stopped", "restarted", "reloaded").optional(),
    enabled: flag.optional().describe("Whether it starts at boot."),
  })
  .refine(({ state, enabled }) => state !== undefined || enabled !== undefined, { error: "needs state or enabled" });
type Args = z.infer<typeof args>;
type Systemd = Pick<Host, "serviceState" | "controlService">;

/** A template may turn out to be either. */
const VITAL_UNIT = /^(kubelet|containerd|crio|cri-o|cri-docker|docker|etcd)(\.service)?$|\{/;
const INTERRUPTING = /^(stopped|restarted)$|\{/;

export const service = defineStep({
  name: "service",
  aliases: ["systemd", "systemd_service"],
  summary: "Control a service.",
  title: titleOf,
  args,
  role: "task",
  anyHost: true,
  worksOffline: true,
  effectWith: ({ name, state }) =>
    VITAL_UNIT.test(String(name)) && INTERRUPTING.test(String(state)) ? "restarts-static-pods" : undefined,
  describe: ({ args: { name, state, enabled } }) => ({
    detail: `${name}: ${[state, enabled === undefined ? undefined : enabled ? "enabled" : "disabled"].filter(Boolean).join(", ")}`,
  }),
  async apply(context) {
    const { args } = context;
    const { name, state, enabled } = args;
    const systemd = context.onAdminHost ? systemdOf(context.admin) : context.host;
    const actions = actionsFor(args, await systemd.serviceState(name));
    for (const action of actions) await systemd.controlService(name, action).catch(asStepError);

    const after = await systemd.serviceState(name);
    const result = {
      changed: actions.length > 0,
      name,
      enabled: after.enabled,
      state: after.active ? "started" : "stopped",
    };
    if (state !== undefined && after.active === (state === "stopped")) {
      const found = after.active ? "still running" : "not running";
      return { ...result, failed: true, msg: `${name} is ${found}: see journalctl -u ${name}` };
    }
    if (enabled !== undefined && after.enabled !== enabled) {
      return { ...result, failed: true, msg: `${name} is still ${after.enabled ? "enabled" : "disabled"}` };
    }
    return result;
  },
});

function titleOf({ name, state, enabled }: Args): string {
  const verb = state && { started: "Start", stopped: "Stop", restarted: "Restart", reloaded: "Reload" }[state];
  if (!verb) return `${enabled ? "Enable" : "Disable"} the service ${name} at boot`;
  return `${verb} the service ${name}${enabled === undefined ? "" : `, and ${enabled ? "enable" : "disable"} it at boot`}`;
}

function actionsFor({ state, enabled }: Args, now: { active: boolean; enabled: boolean }): ServiceAction[] {
  const actions: ServiceAction[] = [];
  if (enabled !== undefined && enabled !== now.enabled) actions.push(enabled ? "enable" : "disable");
  if (state === "restarted") actions.push("restart");
  else if (state === "stopped" && now.active) actions.push("stop");
  else if (state === "reloaded" && now.active) actions.push("reload");
  else if ((state === "started" || state === "reloaded") && !now.active) actions.push("start");
  return actions;
}

function systemdOf(admin: AdminHost): Systemd {
  const asks = async (question: string, name: string): Promise<boolean> =>
    (await admin.run({ script: sh`systemctl ${question} --quiet ${name}`, environment: {} })).code === 0;
  return {
    serviceState: async (name) => ({ active: await asks("is-active", name), enabled: await asks("is-enabled", name) }),
    controlService: (name, action) => runOnAdminHost(admin, sh`systemctl --no-ask-password ${action} ${name}`),
  };
}
