import { describe, expect, test } from "vitest";
import { run, script } from "../../../src/drivers/linux/remote.js";
import { sh } from "../../../src/util/shell.js";
import { isLinux, sandbox } from "./support.js";

const LIST = "/etc/apt/sources.list.d/a.list";
const SOURCES = "/etc/apt/sources.list.d/a.sources";
const REPO = "/etc/yum.repos.d/a.repo";
const official = (minor: number) => `https://pkgs.k8s.io/core:/stable:/v1.${minor}`;
const line = (minor: number) => `deb [arch=amd64 signed-by=/keys/k8s-1.32.gpg] ${official(minor)}/deb/ /\n`;
const CRI_O = "deb https://pkgs.k8s.io/addons:/cri-o:/stable:/v1.32/deb/ /\n";

function on(files: Record<string, string>) {
  const { remote, read } = sandbox(files);
  const family = REPO in files ? "rpm" : "apt";
  const ask = (command: string) => run(remote, "run", `set -e; ${script("lib/install")}family=${family}; ${command}`);
  return { ask, read };
}

describe.runIf(isLinux)("the Kubernetes repository", () => {
  test.each<[string, string, (minor: number) => string]>([
    ["a list beside CRI-O and a comment", LIST, (minor) => `# ${line(32)}${CRI_O}${line(minor)}`],
    ["a mirror with the minor in its path", LIST, (minor) => `deb https://u:p@10.1.32.4/kubernetes/1.${minor} /\n`],
    ["a mirror with the minor as its suite", LIST, (minor) => `deb https://mirror/k8s v1.${minor} main\n`],
    [
      "deb822 after a disabled stanza",
      SOURCES,
      (minor) =>
        `Types: deb\nURIs: ${official(32)}/deb/\nSuites: /\nEnabled: no\n\nTypes: deb\nURIs: ${official(minor)}/deb/\nSuites: /\n`,
    ],
    [
      "a dnf section with its key",
      REPO,
      (minor) =>
        `[kubernetes]\nbaseurl=${official(minor)}/rpm/\ngpgkey=${official(minor)}/rpm/key\n[old]\nbaseurl=${official(32)}/rpm/\nenabled=0\n`,
    ],
  ])("moves forward, and back only when told to: %s", async (_, path, text) => {
    const { ask, read } = on({ [path]: text(32) });
    await ask(sh`point_repository 33 forward`);
    expect(read(path)).toBe(text(33));
    await ask(sh`point_repository 32 forward`);
    expect(read(path)).toBe(text(33));
    await ask(sh`point_repository 32 back`);
    expect(read(path)).toBe(text(32));
  });

  test("is left alone when the minor has an entry already", async () => {
    const { ask, read } = on({ [LIST]: line(32) + line(33) });
    await ask(sh`point_repository 33 forward`);
    expect(read(LIST)).toBe(line(32) + line(33));
    expect(await ask(sh`find_repository; echo "$repo_minor $repo_key"`)).toBe("33 /keys/k8s-1.32.gpg\n");
  });

  test("is found by its packages when it is a flat mirror with a plain name", async () => {
    const list = "deb https://mirror/debian stable main\ndeb https://mirror/platform /\n";
    const { ask, read } = on({ [LIST]: list, "/var/lib/apt/lists/mirror_platform_Packages": "Package: kubelet\n" });
    expect(await ask(sh`point_repository 33 forward; entry_for 33`)).toBe("deb https://mirror/platform /\n");
    expect(read(LIST)).toBe(list);
  });

  test("is copied whole when the next file begins with a comment", async () => {
    const entry = (minor: number) => `[kubernetes]\nname=Kubernetes\nbaseurl=${official(minor)}/rpm/\ngpgcheck=1\n`;
    const { ask } = on({ [REPO]: entry(32), "/etc/yum.repos.d/b.repo": "# Rocky\n[base]\nbaseurl=https://mirror/\n" });
    expect(await ask(sh`find_repository; entry_for 33`)).toBe(entry(33));
  });

  test("may be missing", async () => {
    expect(await on({ [LIST]: CRI_O }).ask(sh`find_repository || echo none`)).toBe("none\n");
  });
});
