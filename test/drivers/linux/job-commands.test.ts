import { createHash } from "node:crypto";
import { split } from "shlex";
import { describe, expect, test } from "vitest";
import { jobScript } from "../../../src/drivers/linux/job-scripts.js";
import { commandsOf } from "../../../src/host/job-commands.js";
import { isLinux, sandbox } from "./support.js";

const version = "1.33.4";
const STAGE = `/var/lib/kuberoll/stage/${version}`;
const NAMES = ["kubeadm", "kubelet", "kubectl"];
const versions = { kubeadm: "1.32.3", kubelet: "1.32.3", kubectl: "1.32.3" };
const source = { kind: "download", mirror: "https://mirror.invalid" };

// kubeadm gets no variables, so a stand-in finds the root from its own path.
const RECORD = `echo "$0 $*" >>"$(echo "$0" | sed -E 's,/(bin|var/lib/kuberol.)/.*,,')/ran"`;
const NEW_BINARY = `#!/bin/sh\n[ "$1" != version ] || exec echo v${version}\n${RECORD}\n`;
const each = (line: string) => `for name in ${NAMES.join(" ")}; do ${line}; done`;

const COMMON = {
  "/new": NEW_BINARY,
  "/work/.keep": "",
  "/bin/systemctl": "",
  "/bin/sync": "",
  "/bin/dpkg-query": "exit 1",
  "/bin/rpm": "exit 1",
  ...Object.fromEntries(
    NAMES.map((name) => [`/bin/${name}`, `case $1 in *version) echo v1.32.3 ;; *) ${RECORD} ;; esac`]),
  ),
};

function rpmFamily(program: string) {
  return {
    "/etc/yum.repos.d/kubernetes.repo":
      "[kubernetes]\nbaseurl=https://pkgs.invalid/core:/stable:/v1.32/rpm/\ngpgcheck=0\n",
    "/bin/rpm": `case $* in -qf*) ;; "-q --qf %{VERSION}"*) echo 1.32.3 ;; "-q kube"???) echo "$2-1.32.3" ;; -q*) exit 1 ;; *--test*) ;; *) ${RECORD} ;; esac`,
    "/bin/rpm2cpio": "",
    "/bin/cpio": 'cat "$ROOT/new"',
    [`/bin/${program}`]: `case $* in
  *" list "*) echo Available; ${each(`echo "$name.$(uname -m) ${version}-1.1 kubernetes"`)}; exit ;;
  *--downloadonly*) mkdir -p "$ROOT${STAGE}/cache"; ${each(`: >"$ROOT${STAGE}/cache/$name-${version}-1.1.rpm"`)} ;;
  *expire-cache) exit ;;
esac
${RECORD}`,
  };
}

const HOSTS = {
  apt: {
    "/etc/apt/sources.list.d/kubernetes.list": "deb https://pkgs.invalid/core:/stable:/v1.32/deb/ /\n",
    "/var/lib/dpkg/updates/.keep": "",
    "/bin/ls": "",
    "/bin/dpkg-query": 'case $* in *" kube"???) echo "ii 1.32.3-1.1" ;; esac',
    "/bin/dpkg": "",
    "/bin/dpkg-deb": "",
    "/bin/tar": 'cat "$ROOT/new"',
    "/bin/apt-cache": each(`echo "$name | ${version}-1.1 | mirror"`),
    "/bin/apt-get": RECORD,
  },
  dnf: rpmFamily("dnf"),
  yum: rpmFamily("yum"),
  binary: {
    "/bin/curl": `url=$(cut -d '"' -f 2); for file; do :; done
case $file in
  *.sha256) echo ${createHash("sha256").update(NEW_BINARY).digest("hex")} >"$file" ;;
  *) cat "$ROOT/new" >"$file"; echo "curl $*  # from $url" >>"$ROOT/ran" ;;
esac`,
    ...Object.fromEntries(["cp", "mv", "ln"].map((name) => [`/bin/${name}`, `${RECORD}; exec /bin/${name} "$@"`])),
  },
};

/** Matches a line that the stand-ins recorded. A remark is dropped, unless it names a source. */
function patternOf(shown: string) {
  const [command, remark] = shown.split("  # ");
  const escaped = (text: string) => text.replace(/[.+?^${}()|[\]\\]/g, "\\$&").replaceAll("*", "\\S*");
  const words = split(command).map((word) => (word === "…" ? "( -\\S*( \\d+)?)*" : ` ${escaped(word)}`));
  return new RegExp(`^${words.join("").trimStart()}${remark?.startsWith("from") ? `  # ${escaped(remark)}` : ""}$`);
}

function host(kind: string, files = {}) {
  const box = sandbox({ ...COMMON, ...HOSTS[kind], ...files });
  if (kind === "apt") box.write("/var/lib/dpkg/info/kubelet.list", `${box.root}/bin/kubelet\n`);
  return async function expectAsShown(job) {
    box.write("/ran", "");
    const result = await box.remote.transport.exec(`set -- ${box.root}/work\n${jobScript(job)}`);
    expect(result.code, result.stderr).toBe(0);
    const ran = box.read("/ran").replaceAll(box.root, "").split("\n").filter(Boolean);
    const shown = commandsOf(job, { install: { kind }, versions });
    expect(shown).not.toEqual([]);
    expect(ran.map((line) => line.replace(/^\/bin\//, ""))).toEqual(
      shown.map((line) => expect.stringMatching(patternOf(line))),
    );
  };
}

describe.runIf(isLinux)("the commands that a plan shows are all that the scripts run", () => {
  test.each(Object.keys(HOSTS))("in an upgrade with %s", async (kind) => {
    const expectAsShown = host(kind);
    const choices = {
      patchesDir: "/patches",
      skipPhases: ["addon/coredns"],
      ignorePreflightErrors: ["Swap", "Two words"],
      upgradeEtcd: false,
      proxyEnvironment: {},
    };
    await expectAsShown({ kind: "stage", version, source });
    await expectAsShown({ kind: "kubeadm-preflight", version, ...choices });
    await expectAsShown({ kind: "kubeadm-upgrade", action: "apply", version, ...choices });
    await expectAsShown({ kind: "install", version, packages: ["kubelet", "kubectl"], hold: [] });
  });

  test("with binaries that were pushed", async () => {
    const sum = createHash("sha256").update(NEW_BINARY).digest("hex");
    const pushed = NAMES.flatMap((name) => [
      [`${STAGE}/pushed/${name}`, NEW_BINARY],
      [`${STAGE}/pushed/${name}.sha256`, sum],
    ]);
    await host("binary", Object.fromEntries(pushed))({ kind: "stage", version, source: { kind: "pushed" } });
  });

  test.each(["apt", "dnf", "yum"])("in patching with %s", (kind) => host(kind)({ kind: "patch-os" }));

  test("in renewing certificates", () =>
    host("apt", { "/var/lib/kuberoll/.keep": "" })({ kind: "renew-certificates" }));
});
