import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, test } from "vitest";
import { INERT } from "../../../src/drivers/linux/install/inert.js";
import { run } from "../../../src/drivers/linux/remote.js";
import { sh } from "../../../src/util/shell.js";
import { isLinux, sandbox } from "./support.js";

const DROP_IN = "/units/kubelet.service.d/10-kubeadm.conf";
const CONTROL = "Package: kubeadm\nVersion: 1.33.4\nArchitecture: all\nMaintainer: none\nDescription: none\n";

/** Builds a real kubeadm package. The files that it shares with the host are in the sandbox, and are packaged by that path. */
async function isInert({
  packaged = {},
  programs = [],
  scripts = [],
  onHost = {},
  alsoOwns = [],
  simulated = "",
  watched = "",
}) {
  const { root, remote, write } = sandbox({ [DROP_IN]: "as packaged", ...onHost });
  for (const [path, content] of Object.entries({ [DROP_IN]: "as packaged", ...packaged }))
    write(`/package${root}${path}`, content);
  for (const name of ["kubeadm", ...programs]) write(`/package/usr/bin/${name}`, "new");
  write("/package/usr/share/doc/kubeadm/README.md", "new");
  write("/package/DEBIAN/control", CONTROL);
  chmodSync(`${root}/package/DEBIAN`, 0o755);
  for (const name of scripts) {
    write(`/package/DEBIAN/${name}`, "#!/bin/sh\n");
    chmodSync(`${root}/package/DEBIAN/${name}`, 0o755);
  }
  write("/stage/cache/archives/lock", "");
  execFileSync("dpkg-deb", ["--build", `${root}/package`, `${root}/stage/cache/archives/kubeadm_1.33.4_all.deb`]);

  const owned = ["/units", dirname(DROP_IN), DROP_IN, ...alsoOwns].map((path) => root + path);
  write("/bin/dpkg-query", `printf '%s\\n' /. /usr /usr/bin /usr/bin/kubeadm ${owned.join(" ")}`);
  write("/bin/apt-get", `printf '%s\\n' 'Inst kubeadm [1.32.3] (1.33.4)' '${simulated}' 'Conf kubeadm (1.33.4)'`);
  write(
    "/var/lib/dpkg/triggers/File",
    `/usr/lib/binfmt.d systemd/noawait\n${watched && `${root}${watched} systemd\n`}`,
  );
  const script = sh`set -e; stage=${root}/stage work=${root}/work; revision_of() { echo 1.33.4; }
${INERT}
if apt_is_inert kubeadm; then echo yes; else echo no; fi`;
  return (await run(remote, "run", script)).trim();
}

describe.runIf(isLinux && spawnSync("dpkg-deb", ["--version"]).status === 0)("a deb", () => {
  test("is inert when only its program and documents change", async () => {
    expect(await isInert({})).toBe("yes");
  });

  test.each([
    ["its drop-in is another", { packaged: { [DROP_IN]: "new" } }],
    ["the host's drop-in was edited", { onHost: { [DROP_IN]: "edited" } }],
    ["it brings a file", { packaged: { "/units/new.conf": "" } }],
    ["it takes a file away", { onHost: { "/units/old.conf": "" }, alsoOwns: ["/units/old.conf"] }],
    ["it has a script", { scripts: ["postinst"] }],
    ["the installed one has a script", { onHost: { "/var/lib/dpkg/info/kubeadm.prerm": "" } }],
    ["another package watches one of its folders", { watched: "/units" }],
    ["it brings a second program", { programs: ["crictl"] }],
    ["apt would finish setting up another package", { simulated: "Conf systemd (252)" }],
    ["it needs another package", { simulated: "Inst kubernetes-cni [1.5.1] (1.6.0)" }],
  ])("is not inert when %s", async (_when, spec) => {
    expect(await isInert(spec)).toBe("no");
  });
});
