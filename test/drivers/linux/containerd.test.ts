import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { jobScript } from "../../../src/drivers/linux/job-scripts.js";
import type { ContainerdJob } from "../../../src/host/containerd.js";
import { isLinux, sandbox } from "./support.js";

const CONTAINERD = "/hub/containerd/containerd";
const RUNC = "/hub/opencontainers/runc/releases/download/v1.3.3";
const ARCH = process.arch === "x64" ? "amd64" : process.arch;
const ARCHIVE = `containerd-2.1.4-linux-${ARCH}.tar.gz`;

const containerd = (version: string) => `case $* in
  --version) echo "containerd github.com/containerd/containerd v${version} 75cb2b7.m" ;;
  *dump) grep -q "not for ${version}" "$2" && { echo "containerd: it is refused" >&2; exit 1; }; cat "$2" ;;
esac`;

/** A host with bare binaries, and a mirror in a folder. */
function bareHost() {
  const box = sandbox({
    "/bin/containerd": containerd("1.7.24"),
    "/bin/runc": "echo runc version 1.1.12",
    "/bin/ctr": 'case $* in *plugins*) echo "io.containerd.grpc.v1 cri linux/amd64 ok" ;; esac',
    "/bin/kubelet": "",
    "/bin/sleep": "",
    "/bin/journalctl": `printf '%s\\n' 'level=info msg="config" password=hunter22' 'level=fatal msg="no such snapshotter"'`,
    "/bin/systemctl": `case $* in
      *"containerd -p ExecStart") echo "ExecStart={ path=$ROOT/bin/containerd ; argv[]=containerd --config=$ROOT/config.toml ; }" ;;
      *"containerd -p KillMode") echo KillMode=process ;;
      *"containerd -p MainPID") echo MainPID=0 ;;
      *is-active*) [ ! -e "$ROOT/broken" ] || containerd --version | grep -q v1.7 ;;
    esac`,
    "/config.toml": "version = 2\n",
    "/release/bin/containerd": `#!/bin/sh\n${containerd("2.1.4")}\n`,
    "/release/bin/containerd-stress": "",
    [`${RUNC}/runc.${ARCH}`]: "#!/bin/sh\necho runc version 1.3.3\n",
    [`${CONTAINERD}/raw/v2.1.4/script/setup/runc-version`]: "v1.3.3\n",
    [`${CONTAINERD}.git/info/refs`]: ["2.1.4", "2.1.4^{}", "2.1.5", "2.2.0-rc.0"]
      .map((tag) => `003f0 refs/tags/v${tag}\n`)
      .join(""),
  });
  const { root, write, remote } = box;
  const folder = `${CONTAINERD}/releases/download/v2.1.4`;
  const sum = (path: string) =>
    createHash("sha256")
      .update(readFileSync(root + path))
      .digest("hex");
  mkdirSync(root + folder, { recursive: true });
  mkdirSync(`${root}/work`);
  chmodSync(`${root}/release/bin/containerd`, 0o755);
  execFileSync("tar", ["-czf", `${root}${folder}/${ARCHIVE}`, "-C", `${root}/release`, "bin"]);
  write(`${folder}/${ARCHIVE}.sha256sum`, `${sum(`${folder}/${ARCHIVE}`)}  ${ARCHIVE}\n`);
  write(
    `${RUNC}/runc.sha256sum`,
    `Hash: SHA256\n\n${"0".repeat(64)}  runc.other\n${sum(`${RUNC}/runc.${ARCH}`)}  runc.${ARCH}\n`,
  );
  const mirror = `file://${root}/hub`;
  const job = (kind: ContainerdJob["kind"]) =>
    remote.transport.exec(`set -- ${root}/work\n${jobScript({ kind, version: "2.1.4", mirror })}`);
  const versions = async () =>
    (await remote.transport.exec("containerd --version; runc")).stdout.match(/\d+\.\d+\.\d+/g);
  return { ...box, folder, mirror, job, versions };
}

describe.skipIf(!isLinux)("containerd as bare binaries", () => {
  test("is on offer in the newest release whose files are there", async () => {
    const { host, mirror, root } = bareHost();
    for (const version of [undefined, "2.1", "2.1.4"])
      expect(await host.findContainerd({ version, mirror })).toMatchObject({
        kind: "binary",
        version: "1.7.24",
        offers: ["2.1.4"],
        problem: undefined,
      });
    for (const version of ["2.2", "2.1.5"]) expect((await host.findContainerd({ version, mirror })).offers).toEqual([]);
    expect(existsSync(`${root}/var/lib/kuberoll`)).toBe(false);
  });

  test("is staged without a change, asked, and installed with its runc and nothing that the host lacked", async () => {
    const { job, versions, host, write, root } = bareHost();
    expect(await job("stage-containerd")).toMatchObject({ code: 0 });
    expect(await versions()).toEqual(["1.7.24", "1.1.12"]);
    expect((await host.askContainerd("2.1.4")).staged.effective).toBe("version = 2\n");
    write("/config.toml", "# not for 2.1.4\n");
    expect((await host.askContainerd("2.1.4")).refusal).toBe("containerd: it is refused");

    expect(await job("install-containerd")).toMatchObject({ code: 0 });
    expect(await versions()).toEqual(["2.1.4", "1.3.3"]);
    expect(existsSync(`${root}/bin/containerd-stress`)).toBe(false);
  });

  test.each(["archive", "runc"])("is refused if its %s does not match its checksum", async (part) => {
    const { job, write, folder } = bareHost();
    write(part === "runc" ? `${RUNC}/runc.${ARCH}` : `${folder}/${ARCHIVE}`, "something else");
    expect(await job("stage-containerd")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("has the SHA-256"),
    });
    expect((await job("install-containerd")).stderr).toContain("has not been staged");
  });

  test("goes back after a failure, also if it was staged again and the configuration edited since", async () => {
    const { job, versions, write, read } = bareHost();
    write("/broken", "");
    await job("stage-containerd");
    const { code, stderr } = await job("install-containerd");
    expect([code, stderr]).toEqual([
      1,
      'level=fatal msg="no such snapshotter"\ncontainerd 2.1.4 does not serve the CRI\n',
    ]);
    write("/config.toml", "# edited\n");
    await job("stage-containerd");
    expect(await job("restore-containerd")).toMatchObject({ code: 0 });
    expect([await versions(), read("/config.toml")]).toEqual([["1.7.24", "1.1.12"], "# edited\n"]);
  });
});
