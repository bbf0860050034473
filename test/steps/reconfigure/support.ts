import { stringify } from "yaml";
import { commandOf } from "../../../src/kube/flags.js";
import { documentIn } from "../../../src/kube/yaml.js";
import { type CommandOptions, type ScenarioSpec, scenario } from "../../support/scenario.js";

export const HA = "cp1 cp2 cp3 w1 w2";
export const CONFIG = "/var/lib/kubelet/config.yaml";
export const manifest = (component = "kube-apiserver") => `/etc/kubernetes/manifests/${component}.yaml`;

export const args = (flags: Record<string, string | null>) => ({
  extraArgs: Object.entries(flags).map(([name, value]) => ({ name, value })),
});
export const cluster = (fields: object) => ({ kind: "ClusterConfiguration", ...fields });
export const apiFlags = (flags: Record<string, string | null>) => cluster({ apiServer: args(flags) });
export const kubelet = (fields: object) => ({ kind: "KubeletConfiguration", ...fields });
export const proxy = (fields: object) => ({ kind: "KubeProxyConfiguration", ...fields });

export function setUp(spec: ScenarioSpec = {}) {
  const it = scenario(spec);
  const { truth } = it;
  const start = (settings: string | object, flags = "--yes --json", options?: CommandOptions) => {
    const documents = [settings].flat().map((doc) => (typeof doc === "string" ? doc : stringify(doc)));
    it.world.writeAdminFile("/settings.yaml", documents.join("---\n"));
    return it.start(`run reconfigure -e src=/settings.yaml ${flags}`.trim(), options);
  };
  const configMaps = () => Object.fromEntries(truth.objects("configMaps").map((map) => [map.metadata.name, map.data]));
  const files = (host: string) =>
    [CONFIG, ...["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"].map(manifest)].map((path) =>
      truth.file(host, path),
    );
  return {
    ...it,
    begin: start,
    reconfigure: (settings: string | object, flags = "", options?: CommandOptions) =>
      start(settings, `--yes --json ${flags}`, options).done,
    dryRun: (settings: string | object, flags = "--json") => start(settings, `--dry-run ${flags}`).done,
    configMaps,
    files,
    state: () => [configMaps(), truth.hosts().map(({ name }) => files(name))],
    stored: (name: string) => documentIn(Object.values(configMaps()[name] ?? {})[0]),
    command: (host: string, component?: string) => commandOf(truth.file(host, manifest(component)) ?? ""),
    config: (host: string) => documentIn(truth.file(host, CONFIG)) ?? {},
    edit(host: string, path: string, change: (text: string) => string) {
      it.world.writeFile(host, path, change(truth.file(host, path) ?? ""));
      return it.world.advance(60_000);
    },
    /** The hosts on which a Host method was called. */
    called: (method: string) => it.calls.filter((call) => call.method === method).map(({ host }) => host),
  };
}
