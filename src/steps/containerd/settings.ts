import { isDeepStrictEqual } from "node:util";
import { parse } from "smol-toml";
import type { ContainerdSettings } from "../../host/containerd.js";
import { isPlainMap } from "../../util/collections.js";
import { KuberollError } from "../../util/errors.js";

/**
 * Compares what two containerds make of one configuration. Neither one's warnings would do: 2.x warns of every empty
 * key that `config default` once wrote, and is silent about some that it misreads.
 */

/** A setting that would not work as it does now. Nothing in it is secret. */
export interface Loss {
  /** As `cri.containerd.snapshotter`: the plugin's last name, then the key. */
  setting: string;
  /** Completes "It ...". */
  fate: string;
  fix: string;
}

type Flat = Map<string, unknown>;

const CRI_PLUGINS = /^io\.containerd\.(grpc\.v1\.cri|cri\.v1\.(images|runtime))$/;
/** From 2.x's names to 1.7's. */
const RENAMED: readonly [RegExp, string][] = [
  [/^cri\.pinned_images\.sandbox$/, "cri.sandbox_image"],
  [/^cri\.(snapshotter|disable_snapshot_annotations|discard_unpacked_layers)$/, "cri.containerd.$1"],
  [/^(cri\.containerd\.runtimes\..*)\.sandboxer$/, "$1.sandbox_mode"],
];
/** What pods depend on. Only these have their values shown, and count also where the new one starts to heed them. */
const VITAL =
  /^(root|state|cri\.(sandbox_image|containerd\.(snapshotter|default_runtime_name|runtimes\..*\.(runtime_type|options\.SystemdCgroup))))$/;
const SECRET = /^cri\.registry\.(auths|configs|headers)\./;

/** What no 2.x has, and what to do in its place. */
const GONE_IN_2: readonly { setting: RegExp; value?: RegExp; fix: string }[] = [
  {
    setting: /^cri\.registry\.configs\..*\.tls\./,
    fix: "Move the registries' TLS settings and mirrors to hosts.toml files under registry.config_path",
  },
  { setting: /^cri\.systemd_cgroup$/, fix: "Set SystemdCgroup in the options of each runtime handler" },
  {
    setting: /^cri\.containerd\.(default_runtime|untrusted_workload_runtime)\./,
    fix: "Make it a handler under containerd.runtimes, and name the default in default_runtime_name",
  },
  {
    setting: /^cri\.containerd\.runtimes\..*\.runtime_(engine|root)$/,
    fix: "Set BinaryName or Root in that handler's options",
  },
  {
    setting: /^cri\.containerd\.runtimes\..*\.runtime_type$/,
    value: /^io\.containerd\.(runtime\.v1\.linux|runc\.v1)$/,
    fix: "Give that handler the runtime_type io.containerd.runc.v2",
  },
  { setting: /^cri\.containerd\.snapshotter$/, value: /^aufs$/, fix: "Use the snapshotter overlayfs" },
];

function isEmpty(value: unknown): boolean {
  return value === "" || (Array.isArray(value) && value.length === 0);
}

function leaves(value: unknown, path: readonly string[]): [string, unknown][] {
  const isTable = isPlainMap(value) || (Array.isArray(value) && value.some(isPlainMap));
  if (isTable) return Object.entries(value).flatMap(([key, inner]) => leaves(inner, [...path, key]));
  const name = path.map((key) => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key))).join(".");
  return isEmpty(value) ? [] : [[RENAMED.reduce((text, [from, to]) => text.replace(from, to), name), value]];
}

/** Plugins change their kind and version between releases, and keep their last name. */
function flatten(toml: string): Flat {
  let document: Record<string, unknown>;
  try {
    document = structuredClone(parse(toml, { integersAsBigInt: "asNeeded" }));
  } catch {
    // The parser's message quotes the text.
    throw new KuberollError("`containerd config dump` did not print TOML");
  }
  const { plugins, version: _, imports: __, ...rest } = document;
  const ofPlugins = Object.entries(isPlainMap(plugins) ? plugins : {}).flatMap(([id, settings]) =>
    leaves(settings, [CRI_PLUGINS.test(id) ? "cri" : (id.split(".").at(-1) ?? id)]),
  );
  return new Map([...leaves(rest, []), ...ofPlugins]);
}

/** Those that the host has moved from their defaults. A table of its own, such as a handler, is filled up with zeros. */
function chosen({ effective, defaults }: ContainerdSettings): Flat {
  const usual = flatten(defaults);
  return new Map(
    [...flatten(effective)].filter(([name, value]) =>
      usual.has(name) ? !isDeepStrictEqual(value, usual.get(name)) : Boolean(value),
    ),
  );
}

function goneIn2(settings: Flat): Loss[] {
  return [...settings].flatMap(([setting, value]) => {
    const rule = GONE_IN_2.find((it) => it.setting.test(setting) && (it.value?.test(String(value)) ?? true));
    return rule ? { setting, fate: rule.value ? `no longer has ${value}` : "drops it", fix: rule.fix } : [];
  });
}

/** What can be told without the new binary. */
export function foreseenLosses(installed: ContainerdSettings, version: string): Loss[] {
  return version.startsWith("1.") ? [] : goneIn2(chosen(installed));
}

function isKept(name: string, value: unknown, after: Flat): boolean {
  const folders = name === "cri.cni.bin_dir" ? after.get("cri.cni.bin_dirs") : undefined;
  return isDeepStrictEqual(value, after.get(name)) || (Array.isArray(folders) && folders.includes(value));
}

/** `config dump` does not validate. With both, the CRI plugin does not load. */
function mirrorsBesideConfigPath(after: Flat): Loss[] {
  const hasMirrors = [...after.keys()].some((name) => name.startsWith("cri.registry.mirrors."));
  if (!hasMirrors || !after.has("cri.registry.config_path")) return [];
  const fix = "Move the mirrors to hosts.toml files under registry.config_path";
  return [{ setting: "cri.registry.mirrors", fate: "refuses it beside registry.config_path", fix }];
}

export function losses(installed: ContainerdSettings, staged: ContainerdSettings, version: string): Loss[] {
  const [before, after] = [flatten(installed.effective), flatten(staged.effective)];
  const known = foreseenLosses(installed, version);
  const changed = (setting: string, fix: string): Loss => {
    const [old, now] = [before, after].map((settings) => JSON.stringify(settings.get(setting)) ?? "none");
    return { setting, fate: VITAL.test(setting) ? `takes ${now} in place of ${old}` : "drops it", fix };
  };
  const dropped = [...chosen(installed)]
    .filter(([name, value]) => !isKept(name, value, after))
    .map(([name]) => changed(name, "Give every file `version = 2` and plugins their full names, or do without it"));
  const heeded = [...chosen(staged)]
    .filter(([name, value]) => VITAL.test(name) && !isDeepStrictEqual(value, before.get(name)))
    .map(([name]) =>
      changed(
        name,
        "The installed one ignores it, as when an import replaces its section: remove it, or make it count now",
      ),
    );
  const all = [...known, ...dropped, ...heeded, ...mirrorsBesideConfigPath(after)];
  return all.filter(({ setting }, at) => all.findIndex((other) => other.setting === setting) === at);
}

/** The image that the new one would pull for its first pod, if that is another. */
export function newSandboxImage(installed: ContainerdSettings, staged: ContainerdSettings): string | undefined {
  const [old, now] = [installed, staged].map(({ effective }) => flatten(effective).get("cri.sandbox_image"));
  return typeof now === "string" && now !== old ? now : undefined;
}

export function secretsIn({ effective }: ContainerdSettings): string[] {
  return [...flatten(effective)].flatMap(([name, value]) => (SECRET.test(name) ? [value].flat().map(String) : []));
}
