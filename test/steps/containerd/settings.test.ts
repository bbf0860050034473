import { stringify } from "smol-toml";
import { describe, expect, test } from "vitest";
import { foreseenLosses, losses, newSandboxImage, secretsIn } from "../../../src/steps/containerd/settings.js";

// The shapes are those that `config dump` has in 1.7.24 and 2.1.9, cut down.
const RUNC = { runtime_type: "io.containerd.runc.v2" };

function old({ cri = {}, containerd = {}, runtimes = {}, plugins = {} } = {}) {
  const runc = { ...RUNC, runtime_engine: "", sandbox_mode: "podsandbox", options: { SystemdCgroup: false } };
  const section = {
    sandbox_image: "pause:3.8",
    systemd_cgroup: false,
    disable_tcp_service: true,
    cni: { bin_dir: "/opt/cni/bin" },
    ...cri,
    containerd: {
      snapshotter: "overlayfs",
      discard_unpacked_layers: false,
      ...containerd,
      runtimes: { runc, ...runtimes },
    },
  };
  return stringify({ version: 2, plugin_dir: "", plugins: { "io.containerd.grpc.v1.cri": section, ...plugins } });
}

function next({ images = {}, runtime = {}, runtimes = {}, plugins = {} } = {}) {
  const runc = { ...RUNC, sandboxer: "podsandbox", options: {} };
  return stringify({
    version: 3,
    plugins: {
      "io.containerd.cri.v1.images": { snapshotter: "overlayfs", pinned_images: { sandbox: "pause:3.10" }, ...images },
      "io.containerd.cri.v1.runtime": {
        cni: { bin_dir: "", bin_dirs: ["/opt/cni/bin"] },
        containerd: { runtimes: { runc, ...runtimes } },
        ...runtime,
      },
      "io.containerd.grpc.v1.cri": { disable_tcp_service: true },
      ...plugins,
    },
  });
}

const installed = (given?: object) => ({ effective: old(given), defaults: old() });
const staged = (given?: object) => ({ effective: next(given), defaults: next() });
const lost = (before: object, after: object) =>
  losses(installed(before), staged(after), "2.1.4").map(({ setting, fate }) => `${setting} ${fate}`);

const systemd = { runc: { ...RUNC, options: { SystemdCgroup: true } } };
const nvidia = { nvidia: { ...RUNC, options: { BinaryName: "/usr/bin/nvidia-container-runtime" } } };
const mirrors = { mirrors: { "docker.io": { endpoint: ["https://me:hunter22@mirror"] } } };
const auth = { configs: { "r.io": { auth: { password: "hunter22" } } } };

describe("a setting", () => {
  const rows: [string, object, object, string][] = [
    [
      "the cgroup driver",
      { runtimes: systemd },
      { runtimes: systemd },
      "cri.containerd.runtimes.runc.options.SystemdCgroup takes none in place of true",
    ],
    [
      "a runtime handler",
      { runtimes: nvidia },
      { runtimes: nvidia },
      "cri.containerd.runtimes.nvidia.options.BinaryName drops it",
    ],
    [
      "a mirror",
      { cri: { registry: mirrors } },
      { images: { registry: mirrors } },
      'cri.registry.mirrors."docker.io".endpoint drops it',
    ],
    [
      "a password",
      { cri: { registry: auth } },
      { images: { registry: auth } },
      'cri.registry.configs."r.io".auth.password drops it',
    ],
    [
      "the sandbox image",
      { cri: { sandbox_image: "mine" } },
      { images: { pinned_images: { sandbox: "mine" } } },
      'cri.sandbox_image takes "pause:3.10" in place of "mine"',
    ],
    [
      "the snapshotter",
      { containerd: { snapshotter: "zfs" } },
      { images: { snapshotter: "zfs" } },
      'cri.containerd.snapshotter takes "overlayfs" in place of "zfs"',
    ],
    [
      "the plugins' folder",
      { cri: { cni: { bin_dir: "/cni" } } },
      { runtime: { cni: { bin_dirs: ["/cni"] } } },
      "cri.cni.bin_dir drops it",
    ],
    [
      "a default turned off",
      { cri: { disable_tcp_service: false } },
      { plugins: { "io.containerd.grpc.v1.cri": { disable_tcp_service: false } } },
      "cri.disable_tcp_service drops it",
    ],
    [
      "one of a renamed plugin",
      { plugins: { "io.containerd.internal.v1.restart": { interval: "1s" } } },
      { plugins: { "io.containerd.monitor.container.v1.restart": { interval: "1s" } } },
      "restart.interval drops it",
    ],
  ];
  test.each(rows)("is lost only if the new one lacks it: %s", (_, before, kept, loss) => {
    expect(lost(before, kept)).toEqual([]);
    expect(lost(before, {})).toContain(loss);
    expect(lost(before, {}).join()).not.toContain("hunter22");
  });

  test("that is empty or left at its default is never lost", () => {
    const zeros = { kata: { runtime_engine: "", cni_max_conf_num: 0, privileged_without_host_devices: false } };
    expect(lost({ runtimes: zeros }, {})).toEqual([]);
  });

  test("that only the new one heeds counts if pods depend on it", () => {
    expect(lost({}, { runtimes: systemd })).toEqual([
      "cri.containerd.runtimes.runc.options.SystemdCgroup takes true in place of false",
    ]);
    expect(lost({}, { images: { max_concurrent_downloads: 9 } })).toEqual([]);
  });

  test("that the dump keeps and the daemon refuses is lost", () => {
    const both = { registry: { ...mirrors, config_path: "/etc/containerd/certs.d" } };
    expect(lost({ cri: { registry: mirrors } }, { images: both })).toEqual([
      "cri.registry.mirrors refuses it beside registry.config_path",
    ]);
    const shim = { old: { runtime_type: "io.containerd.runc.v1" } };
    expect(lost({ runtimes: shim }, { runtimes: shim })).toEqual([
      "cri.containerd.runtimes.old.runtime_type no longer has io.containerd.runc.v1",
    ]);
  });
});

test("what 2.x lacks is foreseen, but not for a later 1.7", () => {
  const settings = installed({ cri: { systemd_cgroup: true }, containerd: { snapshotter: "aufs" }, runtimes: nvidia });
  expect(foreseenLosses(settings, "2.0.0").map(({ setting }) => setting)).toEqual([
    "cri.systemd_cgroup",
    "cri.containerd.snapshotter",
  ]);
  expect(foreseenLosses(settings, "1.7.28")).toEqual([]);
});

test("a default sandbox image that moves is named, and a pinned one is not", () => {
  expect(newSandboxImage(installed(), staged())).toBe("pause:3.10");
  expect(newSandboxImage(installed(), staged({ images: { pinned_images: { sandbox: "pause:3.8" } } }))).toBeUndefined();
});

test("the registries' passwords are known as secrets, and a broken dump is never quoted", () => {
  expect(secretsIn(installed({ cri: { registry: auth } }))).toEqual(["hunter22"]);
  expect(() => secretsIn({ effective: "password = hunter22", defaults: "" })).toThrow(
    /^`containerd config dump` did not print TOML$/,
  );
});
