import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import ssh2 from "ssh2";
import { onTestFinished } from "vitest";
import type { InventoryHost } from "../../../../src/ansible/inventory/types.js";
import { createTransports } from "../../../../src/drivers/transport/index.js";
import type { Prompter } from "../../../../src/host/backend.js";
import { inventoryOf } from "./inventory.js";

const SYSTEM_PATH = "/usr/bin:/bin";
export const has = (program: string) => SYSTEM_PATH.split(":").some((folder) => existsSync(join(folder, program)));

// Stand-ins make "root" a matter of an environment variable, so that tests run alike as any user.
const ID = 'echo "${TEST_UID:-1000}"';

const SUDO = `
echo "$*" >> "$HOME/sudo.log"
while [ "$1" != -- ]; do
  case $1 in -p) prompt=$2; shift ;; -n) quiet=1 ;; esac
  shift
done
shift
echo "sudo: unable to resolve host test" >&2
[ -z "$TEST_SUDO_ERROR" ] || { echo "$TEST_SUDO_ERROR" >&2; exit 1; }
while [ -n "$TEST_SUDO_PASSWORD" ]; do
  [ -z "$quiet" ] || { echo "sudo: a password is required" >&2; exit 1; }
  printf %s "$prompt" >&2
  IFS= read -r answer || exit 1
  [ "$answer" = "$TEST_SUDO_PASSWORD" ] && break
  echo wrong >> "$HOME/failures.log"
  echo "Sorry, try again." >&2
done
TEST_UID=0 exec "$@"`;

const ENGINE = `
echo "$*" >> "$HOME/engine.log"
while [ "$1" != -i ]; do shift; done
shift
[ "$1" != -u ] || shift 2
[ "$1" = node ] || { echo "Error response from daemon: No such container: $1" >&2; exit 1; }
shift
TEST_UID=0 exec "$@"`;

/** ECDSA, because ssh2 now and then writes an Ed25519 key that cannot be read back. */
export function newKey(passphrase?: string) {
  const encryption = passphrase === undefined ? {} : { passphrase, cipher: "aes256-ctr", rounds: 1 };
  return ssh2.utils.generateKeyPairSync("ecdsa", { bits: 256, ...encryption });
}

/** A home folder and a PATH for one test. */
export class Sandbox {
  readonly home = mkdtempSync(join(tmpdir(), "kuberoll-test-"));
  readonly env: NodeJS.ProcessEnv = { HOME: this.home, PATH: `${this.home}/bin:${SYSTEM_PATH}` };

  constructor() {
    for (const [name, script] of Object.entries({ id: ID, sudo: SUDO, docker: ENGINE, podman: ENGINE })) {
      this.program(name, script);
    }
    onTestFinished(() => rmSync(this.home, { recursive: true, force: true }));
  }

  write(name: string, text: string, mode = 0o600) {
    const path = join(this.home, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { mode });
    return path;
  }

  read(name: string) {
    const path = join(this.home, name);
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  }

  program(name: string, script: string) {
    return this.write(`bin/${name}`, `#!/bin/sh\n${script}\n`, 0o755);
  }

  /** The admin host's environment, with no ssh in it. */
  withoutSsh() {
    mkdirSync(join(this.home, "bare"));
    symlinkSync(process.execPath, join(this.home, "bare/node"));
    return { HOME: this.home, PATH: join(this.home, "bare") };
  }

  connect(hosts: InventoryHost[], { prompter, env = this.env }: { prompter?: Prompter; env?: NodeJS.ProcessEnv } = {}) {
    const transports = createTransports({ inventory: inventoryOf(hosts), prompter, env });
    onTestFinished(() => transports.close());
    return transports;
  }

  open(host: InventoryHost, options?: Parameters<Sandbox["connect"]>[1]) {
    return this.connect([host], options).open(host);
  }

  /** Live processes whose command line holds the text. */
  static processesWith(text: string) {
    const lines = execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" }).split("\n");
    return lines.filter((line) => line.includes(text));
  }
}
