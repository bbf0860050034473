import type { Job } from "../../host/types.js";
import { type Script, sh } from "../../util/shell.js";
import { pullImagesScript } from "./images.js";
import { installScript, repairScript, restoreKubeletScript, stageScript } from "./install/jobs.js";
import { patchOsScript } from "./install/os-patch.js";
import { preflightScript, renewCertificatesScript, upgradeScript } from "./kubeadm.js";
import { BASICS, CLOCK, exportsOf, HOST_ENVIRONMENT } from "./remote.js";

export function jobScript(job: Job): Script {
  if (job.kind === "shell") return shellScript(job);
  return sh`set -e
export LC_ALL=C
work=$1
${BASICS}
${ownScript(job)}`;
}

function ownScript(job: Exclude<Job, { kind: "shell" }>): Script {
  switch (job.kind) {
    case "stage":
      return stageScript(job.version, job.source);
    case "pull-images":
      return pullImagesScript(job.version, job.clusterConfiguration, job.skip);
    case "install":
      return installScript(job);
    case "repair-packages":
      return repairScript(job.hold);
    case "kubeadm-upgrade":
      return upgradeScript(job.action, job.version, job);
    case "kubeadm-preflight":
      return preflightScript(job.version, job);
    case "restore-kubelet":
      return restoreKubeletScript(job.version, job.hold);
    case "patch-os":
      return patchOsScript(job);
    case "renew-certificates":
      return renewCertificatesScript();
  }
}

function shellScript({ script, environment, directory = "/root", timeoutMs }: Extract<Job, { kind: "shell" }>): Script {
  // The user's variables may replace PATH or any name used here, so they are set in the script that they are for.
  const command = `${exportsOf(environment)}\n${script}\n`;
  const start = sh`printf %s ${command} >"$1/command" || exit
cd -- ${directory} || exit
${HOST_ENVIRONMENT}
export USER=root LOGNAME=root
use_environment '[A-Za-z_][A-Za-z0-9_]*'`;
  if (timeoutMs === undefined) {
    return sh`${start}
exec /bin/sh "$1/command"`;
  }
  return sh`${start}
${CLOCK}
began=$(now_ms)
timeout -k 5 ${Math.max(timeoutMs, 1) / 1000} /bin/sh "$1/command"
code=$?
# One that had to be killed has timed out just the same.
if [ $code = 137 ] && [ $(($(now_ms) - began)) -ge ${Math.round(timeoutMs)} ]; then code=124; fi
exit $code`;
}
