import { preflightArguments, releasesUrl, upgradeArguments } from "../../host/job-arguments.js";
import type { Job } from "../../host/types.js";
import { parseDocument, toYaml } from "../../kube/yaml.js";
import { checked, exportsOf, script } from "./remote.js";

export function jobScript(job: Job): string {
  const version = "version" in job ? checked("version", job.version) : "";
  switch (job.kind) {
    case "stage":
      return script("jobs/stage", version, releasesUrl(job.source));
    case "pull-images": {
      const cluster = parseDocument(job.clusterConfiguration, "the ClusterConfiguration");
      return script(
        "jobs/pull-images",
        version,
        toYaml({ ...cluster, kubernetesVersion: `v${version}` }),
        job.skip.join(" "),
      );
    }
    case "install":
      return script(
        "jobs/install",
        version,
        job.packages.join(" "),
        job.hold.join(" "),
        job.downgrades ? "back" : "forward",
      );
    case "repair-packages":
      return script("jobs/repair-packages", job.hold.join(" "));
    case "kubeadm-upgrade":
      return script(
        "jobs/kubeadm",
        version,
        exportsOf(job.proxyEnvironment),
        ...upgradeArguments(job.action, version, job),
      );
    case "kubeadm-preflight":
      return script("jobs/kubeadm", version, exportsOf(job.proxyEnvironment), ...preflightArguments(version, job));
    case "restore-kubelet":
      return script("jobs/restore-kubelet", version, job.hold.join(" "));
    case "patch-os":
      return script("jobs/patch-os", job.upgradeRuntime ?? false, job.skipUnreachable ?? false);
    case "stage-containerd":
      return script("jobs/stage-containerd", version, job.runc ? checked("version", job.runc) : "", job.mirror);
    case "install-containerd":
    case "restore-containerd":
      return script(`jobs/${job.kind}`, version);
    case "renew-certificates":
      return script("jobs/renew-certificates");
    case "shell": {
      const { timeoutMs: ms, directory = "/root" } = job;
      const limit = ms === undefined ? [] : [Math.max(ms, 1) / 1000, Math.round(ms)];
      // The user's variables may replace PATH or any other name, so they are set in the script that they are for.
      return script("jobs/shell", `${exportsOf(job.environment)}\n${job.script}\n`, directory, ...limit);
    }
  }
}
