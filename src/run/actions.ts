import { maskCredentials } from "../checks/drift/show.js";
import type { AdminHost } from "../host/backend.js";
import { commandsOf } from "../host/job-commands.js";
import type { Host, Job } from "../host/types.js";
import type { Ansible } from "../steps/ansible.js";
import type { Member } from "../survey/types.js";
import { listOf, plural } from "../util/text.js";
import type { Action } from "./events.js";
import { isWrite } from "./reliable-host.js";

/** What is done on each host, told as it is sent. The content of files and the environment are never told. */

export type Tell = (action: Action) => void;
type Told = Omit<Action, "host">;

const MOST_LINES = 200;
/** A credential that is a word of its own, after a header's or a flag's name. */
const SPACED_CREDENTIAL =
  /(authorization: *(?:\w+ +)?|--[\w-]*(?:token|password|secret|api-?key) +["']?)[^\s"'{-][^\s"']*/gi;

/** `restoreManifest` as "Restore manifest", and likewise `patch-os`. */
function inWords(name: string): string {
  const words = name.replace(/[A-Z]/g, " $&").replaceAll("-", " ").toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function scriptLines(script: string): string[] {
  const lines = maskCredentials(script).replace(SPACED_CREDENTIAL, "$1***").trim().split("\n");
  const rest = lines.length - MOST_LINES;
  return rest > 0 ? [...lines.slice(0, MOST_LINES), `… and ${plural(rest, "more line")}`] : lines;
}

function scriptAction(script: string, directory?: string): Told {
  return { message: "Run a command", commands: scriptLines(script), directory };
}

function jobTitle(job: Job): string {
  if (job.kind === "install") return `Install ${listOf(job.packages)} ${job.version}`;
  if (job.kind === "kubeadm-upgrade" || job.kind === "kubeadm-preflight") return `Run kubeadm ${job.version}`;
  if (job.kind === "patch-os") return "Upgrade the system's packages";
  return inWords(job.kind) + ("version" in job ? ` ${job.version}` : "");
}

function jobAction(id: string, job: Job, member: Member | undefined): Told {
  if (member?.facts?.jobs.some((known) => known.id === id))
    return { message: "Pick up what an earlier attempt started", job: id };
  if (job.kind === "shell") return { ...scriptAction(job.script, job.directory), job: id };
  const commands = commandsOf(job, member?.facts?.node);
  return { message: jobTitle(job), ...(commands.length > 0 && { commands }), job: id };
}

type Tellers = {
  [Method in keyof Host]?: (
    ...args: Parameters<Extract<Host[Method], (...args: never) => unknown>>
  ) => Told | undefined;
};

function tellers(hostName: string, members: readonly Member[]): Tellers {
  return {
    startJob: (id, job) =>
      jobAction(
        id,
        job,
        members.find(({ name }) => name === hostName),
      ),
    writeFile: (path) => ({ message: `Write ${path}` }),
    removeFile: (path) => ({ message: `Remove ${path}` }),
    pushBinary: (version, file) => ({ message: `Upload ${file} ${version}` }),
    saveKubelet: (version) => ({ message: `Keep a copy of kubelet ${version}` }),
    restartKubelet: () => ({
      message: "Restart the kubelet",
      commands: ["systemctl daemon-reload", "systemctl restart kubelet"],
    }),
    controlService: (name, action) => ({ message: `${inWords(action)} the service ${name}` }),
    reboot: () => ({ message: "Reboot", commands: ["systemctl reboot"] }),
    stopContainer: (id) => ({ message: `Stop the container ${id.slice(0, 12)}` }),
    signalContainer: (id) => ({ message: `Send SIGTERM to the container ${id.slice(0, 12)}` }),
    restoreManifest: (path) => ({ message: `Put back ${path}, if the manifest is missing` }),
    pruneEtcdCopies: () => ({ message: "Remove kubeadm's older copies of etcd's data, if any" }),
    receiveSnapshot: (dataDir, _, sha256) => ({ message: `Upload the snapshot sha256:${sha256} into ${dataDir}` }),
    replaceEtcdData: (dataDir, aside) => ({
      message: `Put the restored data in ${dataDir}, and any other in ${aside}`,
    }),
    // These two touch only kuberoll's own records.
    removeJob: () => undefined,
    tidy: () => undefined,
  };
}

/** Goes inside `reliableHost`, so that a change which a guard refuses is not told. One that is sent again is told once. */
export function tellingHost(host: Host, members: readonly Member[], tell: Tell): Host {
  let unanswered: string | undefined;
  return new Proxy(host, {
    get(target: Host, property: keyof Host): unknown {
      const method: unknown = target[property];
      if (typeof method !== "function") return method;
      if (!isWrite(property) && property !== "pushBinary" && property !== "receiveSnapshot") return method.bind(target);
      const teller = tellers(host.name, members)[property] as ((...args: unknown[]) => Told | undefined) | undefined;
      return async (...args: unknown[]) => {
        const told = teller ? teller(...args) : { message: inWords(property) };
        if (told && JSON.stringify(told) !== unanswered) tell({ host: host.name, ...told });
        unanswered = JSON.stringify(told);
        const result: unknown = await method.apply(target, args);
        unanswered = undefined;
        return result;
      };
    },
  });
}

export function tellingAdmin(admin: AdminHost, tell: Tell): AdminHost {
  const host = "localhost";
  return {
    ...admin,
    run(command) {
      tell({ host, ...scriptAction(command.script, command.directory) });
      return admin.run(command);
    },
    saveFile(path, content) {
      tell({ host, message: `Write ${path}` });
      return admin.saveFile(path, content);
    },
  };
}

/** What the playbook then does is in Ansible's own output. */
export function tellingAnsible(ansible: Ansible, tell: Tell): Ansible {
  return {
    ...ansible,
    run(call) {
      const command = ["ansible-playbook", ...call.options, call.playbook].join(" ");
      tell({ host: call.hostName ?? "localhost", message: "Run Ansible, from the admin host", commands: [command] });
      return ansible.run(call);
    },
  };
}
