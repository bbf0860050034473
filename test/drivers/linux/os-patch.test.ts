import { describe, expect, test } from "vitest";
import { jobScript } from "../../../src/drivers/linux/job-scripts.js";
import { isLinux, sandbox } from "./support.js";

const KUBELET = { "/bin/kubelet": "", "/bin/systemctl": "" };

function debian(update = "") {
  return sandbox({
    ...KUBELET,
    "/var/lib/dpkg/updates/.keep": "",
    "/bin/rpm": "exit 1",
    "/bin/dpkg-query": 'case $* in *" containerd.io") echo "ii 1.7.24-1" ;; esac',
    "/bin/apt-cache": 'printf "containerd.io | %s | mirror\\n" 2.1.4-1 1.7.28-1 1.6.33-1',
    "/bin/apt-get": `for word; do case $word in Dir::Etc::preferences=*) cp "\${word#*=}" "$ROOT/pins" ;; esac; done
case $* in
  *" update") echo '${update}' ;;
  *--simulate) echo "$*" >"$ROOT/arguments"; echo "Inst containerd.io [1.7.24-1] (1.7.28-1 mirror [amd64])"; echo "Inst linux-image-9 (6.1.9 Debian [amd64])" ;;
  *) echo patched ;;
esac`,
  });
}

const patch = ({ remote, root }, choices = {}) =>
  remote.transport.exec(`set -- ${root}\n${jobScript({ kind: "patch-os", ...choices })}`);

describe.runIf(isLinux)("patching", () => {
  test("fails when apt could not fetch a list, though apt succeeds", async () => {
    const box = debian("W: Failed to fetch http://mirror/InRelease");
    expect(await patch(box)).toMatchObject({ code: 1, stdout: expect.not.stringContaining("patched") });
    await expect(box.host.findUpdates({})).rejects.toMatchObject({
      details: [expect.stringContaining("Failed to fetch")],
    });
    expect(await patch(box, { skipUnreachable: true })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("patched"),
    });
  });

  test("keeps apt from a later series of the runtime, unless that is asked for", async () => {
    const box = debian();
    const pinned = () => [...box.read("/pins").matchAll(/containerd.io\nPin: version (.*)\nPin-Priority: -1/g)];
    await patch(box);
    expect(pinned().map(([, version]) => version)).toEqual(["2.1.4-1"]);
    await patch(box, { upgradeRuntime: true });
    expect(pinned()).toEqual([]);
  });

  test("lists what apt would install, and what is withheld", async () => {
    expect(await debian().host.findUpdates({})).toEqual({
      packages: [
        { name: "containerd.io", version: "1.7.28-1" },
        { name: "linux-image-9", version: "6.1.9" },
      ],
      withheld: [{ name: "containerd.io", version: "2.1.4-1" }],
    });
  });

  test("keeps apt's log of that look out of the system's", async () => {
    const { host, read } = debian();
    await host.findUpdates({});
    expect(read("/arguments")).toContain("Dir::Log=/var/tmp/");
  });

  test("does the same with dnf", async () => {
    const { host, read } = sandbox({
      ...KUBELET,
      "/bin/rpm": 'case $* in -qf*) ;; "-q containerd.io") echo containerd.io-1.7.24 ;; *--qf*) echo 1.7.24 ;; esac',
      "/bin/dnf": `case $* in
  *" list "*) printf 'Available Packages\ncontainerd.io.x86_64 1.7.28-1.el9 docker\ncontainerd.io.x86_64 2.1.4-1.el9 docker\n' ;;
  *check-update*) echo "$*" >"$ROOT/arguments"; printf '\nlong-name.noarch\n  1:2.0-1.el9 base\nObsoleting Packages\na.noarch 1 base\n'; exit 100 ;;
esac`,
    });
    expect((await host.findUpdates({})).packages).toEqual([{ name: "long-name", version: "1:2.0-1.el9" }]);
    expect(read("/arguments")).toMatch(/skip_if_unavailable=0 .*,cri-tools,containerd.io-2.1.4-1.el9$/m);
  });
});
