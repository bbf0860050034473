import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { asFinalYaml } from "../../ansible/handover.js";
import { type AnsibleCall, type LocalResult, TIMED_OUT } from "../../host/backend.js";
import { stoppingAfter } from "../process-group.js";

const SCRIPT = fileURLToPath(new URL("ansible.sh", import.meta.url));
const VARS_FOLDERS = ["group_vars", "host_vars"];

/** Every secret goes into a file in `folder`, and none into an argument. */
async function argumentsFor({ handover, extraVars }: AnsibleCall, folder: string): Promise<string[]> {
  const { sources, varsDirs, vaultIds, flags = {} } = handover;
  const args: string[] = [];
  async function written(content: string, place = folder): Promise<string> {
    const path = join(place, `${args.length}.yml`);
    await writeFile(path, content, { mode: 0o600 });
    return path;
  }
  for (const source of sources)
    args.push(`--inventory=${"text" in source ? await written(source.text) : source.argument}`);
  for (const directory of varsDirs) {
    const present = VARS_FOLDERS.filter((name) => existsSync(join(directory, name)));
    if (present.length === 0) continue;
    // Ansible reads them beside any inventory, an empty one too.
    const place = join(folder, String(args.length));
    await mkdir(place);
    for (const name of present) await symlink(join(directory, name), join(place, name));
    args.push(`--inventory=${await written("all: {hosts: {}}", place)}`);
  }
  for (const extra of [...handover.extraVars, { text: asFinalYaml(extraVars) }])
    args.push(`--extra-vars=@${"text" in extra ? await written(extra.text) : extra.path}`);
  for (const { label, password } of vaultIds) args.push(`--vault-id=${label}@${await written(password)}`);
  if (flags.password) args.push(`--connection-password-file=${await written(flags.password)}`);
  if (flags.becomePassword) args.push(`--become-password-file=${await written(flags.becomePassword)}`);
  if (flags.user) args.push(`--user=${flags.user}`);
  if (flags.identityFile) args.push(`--private-key=${flags.identityFile}`);
  if (flags.become) args.push("--become");
  return args;
}

export async function runAnsible(call: AnsibleCall): Promise<LocalResult> {
  const { cwd, env, flags } = call.handover;
  const folder = await mkdtemp(join(tmpdir(), "kuberoll-"));
  try {
    const args = [...(await argumentsFor(call, folder)), ...call.args];
    const child = spawn("/bin/sh", [SCRIPT, folder, ...args], {
      cwd,
      env: {
        ...env,
        ...(flags?.sshArgs && { ANSIBLE_SSH_COMMON_ARGS: flags.sshArgs }),
        ...(flags?.sshExtraArgs && { ANSIBLE_SSH_EXTRA_ARGS: flags.sshExtraArgs }),
        ANSIBLE_NOCOLOR: "1",
        ANSIBLE_FORCE_COLOR: "0",
        ...call.environment,
      },
      detached: true,
    });
    const lines: string[] = [];
    createInterface(child.stdout).on("line", (line) => {
      lines.push(line);
      call.onLine?.(line);
    });
    const ended = Promise.all([once(child, "close"), text(child.stderr)]);
    const {
      value: [[code], stderr],
      hasTimedOut,
    } = await stoppingAfter(call.timeoutMs, () => child.pid, ended);
    return { code: hasTimedOut ? TIMED_OUT : (code ?? 1), stdout: lines.join("\n"), stderr };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
