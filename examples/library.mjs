// Surveys, plans and upgrades a fake cluster. In a checkout, after `npm ci`: node examples/library.mjs
import { execute, inventoryFromText, loadPlaybook, openSite, planRun, surveyCluster } from "kuberoll";

// For real hosts: await loadInventory({ sources: ["inventory.ini"] })
const inventory = inventoryFromText(`
[kube_control_plane]
cp1

[kube_node]
w1
w2

[all:vars]
ansible_connection=fake
fake_version=1.32.3
`);

const site = await openSite(inventory);
try {
  const { members } = await surveyCluster(site);
  for (const { name, kubeletVersion } of members) console.log(`${name} is at ${kubeletVersion}`);

  const request = { playbook: loadPlaybook("upgrade"), to: "1.33.4", backupDir: "backups" };
  const { plan } = await planRun(site, request);
  console.log(`The plan has ${plan.steps.length} steps`);
  for (const { severity, message } of plan.findings) console.log(`${severity}: ${message}`);

  const summary = await execute(site, request, {
    emit(event) {
      if (event.type === "pod-evicted") console.log(`${event.pod} left ${event.host}`);
    },
  });
  for (const { host, after } of summary?.nodes ?? []) console.log(`${host} is now at ${after}`);
  process.exitCode = summary?.exitCode;
} finally {
  await site.close();
}
