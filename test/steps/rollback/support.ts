import { type CommandOptions, type ScenarioSpec, scenario } from "../../support/scenario.js";

export const HA = "cp1 cp2 cp3 w1 w2";
export const ACCEPT = "--accept minor-downgrade";
export const manifest = (name = "kube-apiserver") => `/etc/kubernetes/manifests/${name}.yaml`;

export function setUp(spec: ScenarioSpec = {}) {
  const it = scenario(spec);
  const { truth } = it;
  return {
    ...it,
    rollBack: (flags = ACCEPT, options?: CommandOptions) => it.run(`rollback --yes --json ${flags}`.trim(), options),
    dryRun: (flags = ACCEPT) => it.run(`rollback --dry-run --json ${flags}`.trim()),
    image: (name: string) =>
      truth.workloads().find(({ metadata }) => metadata.name === name)?.spec.template.spec.containers[0].image,
    stored: (name: string) => truth.objects("configMaps").find(({ metadata }) => metadata.name === name)?.data,
    storeText(name: string, key: string, edit: (text: string) => string) {
      const text = truth.objects("configMaps").find(({ metadata }) => metadata.name === name)?.data?.[key] ?? "";
      it.patch(`/api/v1/namespaces/kube-system/configmaps/${name}`, { data: { [key]: edit(text) } });
    },
    edit: (host: string, path: string, edit: (text: string) => string) =>
      it.world.writeFile(host, path, edit(truth.file(host, path) ?? "")),
  };
}

export async function upgraded(spec: ScenarioSpec = {}, flags = "") {
  const it = setUp(spec);
  (await it.upgrade(flags)).exits(0);
  return it;
}
