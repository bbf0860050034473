import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LinkError } from "../../../util/errors.js";
import { lastLines, recentText } from "../channel.js";
import type { Processes } from "../process.js";
import { formatFlags, parseArguments } from "./arguments.js";
import { answersFor, serveAskpass } from "./askpass.js";
import type { SshConfig } from "./config.js";
import { KEEPALIVE } from "./connection.js";
import { type Trust, turnedAway, unreachable } from "./handshake.js";
import { changedKey, unknownKey } from "./host-keys.js";
import { OpenSshConnection } from "./openssh-connection.js";
import { isOn, type Target } from "./target.js";

const READY = "kuberoll-logged-in";
/** A socket's whole path must fit in about 100 bytes. */
const MAX_TMPDIR_LENGTH = 55;

/** Logins by the system's ssh, for what ssh2 cannot do. */
export class OpenSsh {
  private folder: string | undefined;
  private logins = 0;

  constructor(
    private readonly processes: Processes,
    private readonly config: SshConfig,
    private readonly trust: Trust,
  ) {}

  /** What only the system's ssh can do for this target, as far as its settings show. */
  neededFor(target: Target): string | undefined {
    const { identityFiles, certificateFiles, options } = target;
    const isSet = (name: string): boolean => (options.get(name)?.[0] ?? "none") !== "none";
    if (certificateFiles.length > 0 || identityFiles.some((path) => existsSync(`${path}-cert.pub`)))
      return "a certificate";
    const foreign = identityFiles.find((path) => this.trust.keys.read(path).state === "foreign");
    if (foreign !== undefined) return `the key ${foreign}`;
    if (this.trust.hostKeys.hasAuthority(target)) return "@cert-authority";
    const option = ["pkcs11provider", "knownhostscommand", "revokedhostkeys", "bindaddress", "bindinterface"].find(
      isSet,
    );
    return option ?? ["proxyusefdpass", "verifyhostkeydns"].find((name) => isOn(options, name));
  }

  /** Whether ssh has a way to log in that ssh2 has not tried. */
  async hasMoreToOffer(target: Target, offered: readonly string[]): Promise<boolean> {
    const enables = (method: string, option: string): boolean =>
      offered.includes(method) && isOn(target.options, option);
    if (enables("gssapi-with-mic", "gssapiauthentication") || enables("hostbased", "hostbasedauthentication"))
      return true;
    if (target.agent === undefined) return false;
    const { stdout } = await this.processes.run(["env", `SSH_AUTH_SOCK=${target.agent}`, "ssh-add", "-L"]);
    return /^(sk-|\S+-cert-v01@)/m.test(stdout);
  }

  async connect(label: string, target: Target, jump: OpenSshConnection | undefined): Promise<OpenSshConnection> {
    this.folder ??= mkdtempSync(join(tmpdir().length > MAX_TMPDIR_LENGTH ? "/tmp" : tmpdir(), "kuberoll-"));
    const controlPath = join(this.folder, String(++this.logins));
    const askpass = await serveAskpass(`${controlPath}.ask`, answersFor(label, target, this.trust));
    try {
      const { program = "ssh" } = target;
      const options = this.options(target, this.folder, jump).flatMap((option) => ["-o", option]);
      const flags = parseArguments(target.args).flags.filter(([letter]) => letter !== "J" || jump === undefined);
      const args = ["-N", "-M", "-S", controlPath, ...options, ...this.config.homeArgs, ...formatFlags(flags)];
      const master = await this.processes.start(
        [program, ...args, ...this.homeKeys(target), "--", target.alias],
        askpass.env,
      );
      const [output, messages] = [recentText(master.stdout), recentText(master.stderr)];
      await new Promise<void>((resolve, reject) => {
        master.stdout.on("data", () => output().includes(READY) && resolve());
        void master.ended.then(() => reject(explain(label, target, messages())));
      });
      return new OpenSshConnection(
        label,
        this.processes,
        master,
        [this.config.hasSsh ? "ssh" : program, "-S", controlPath],
        messages,
      );
    } finally {
      askpass.close();
    }
  }

  close(): void {
    if (this.folder !== undefined) rmSync(this.folder, { recursive: true, force: true });
  }

  /** These go first, and so win over the user's. */
  private options(target: Target, folder: string, jump: OpenSshConnection | undefined): string[] {
    const { unknownKeys, password, userKnownHostsFiles } = target;
    const asking = unknownKeys === "ask" && this.trust.questions.canAsk ? "ask" : "yes";
    // ssh adds a new key to the first file.
    const knownHosts = [...(unknownKeys === "tolerate" ? [join(folder, "known_hosts")] : []), ...userKnownHostsFiles];
    return [
      "ControlPersist=no",
      "ClearAllForwardings=yes",
      "RemoteCommand=none",
      "LogLevel=INFO",
      "PermitLocalCommand=yes",
      `LocalCommand=echo ${READY}`,
      `ConnectTimeout=${target.timeoutSeconds}`,
      `ServerAliveInterval=${KEEPALIVE.intervalSeconds}`,
      `ServerAliveCountMax=${KEEPALIVE.misses}`,
      `StrictHostKeyChecking=${unknownKeys === "accept" || unknownKeys === "tolerate" ? "accept-new" : asking}`,
      `UserKnownHostsFile=${knownHosts.map((file) => JSON.stringify(file)).join(" ") || "/dev/null"}`,
      ...(password ? ["NumberOfPasswordPrompts=1"] : ["PasswordAuthentication=no"]),
      ...(password || this.trust.questions.canAsk ? [] : ["BatchMode=yes"]),
      ...(jump === undefined ? [] : [`ProxyCommand=${jump.proxyCommand}`]),
    ];
  }

  /** Keys under a $HOME that ssh would not look in. */
  private homeKeys({ identityFiles, certificateFiles }: Target): string[] {
    if (this.config.homeArgs.length === 0) return [];
    const named = (option: string, files: string[]): string[] =>
      files.filter((file) => existsSync(file)).flatMap((file) => ["-o", `${option}=${JSON.stringify(file)}`]);
    return [...named("IdentityFile", identityFiles), ...named("CertificateFile", certificateFiles)];
  }
}

function explain(label: string, target: Target, messages: string): LinkError {
  const details = lastLines(messages);
  const [, file, line] = /Offending \S+ key in (.*):(\d+)/.exec(messages) ?? [];
  if (file !== undefined) return changedKey(label, target, file, Number(line));
  if (/REVOKED|revoked by file|Certificate invalid/.test(messages)) {
    return new LinkError("host-key", `${label}: its host key or certificate is not valid`, {
      details: lastLines(messages.replace(/^(?!.*(revoked|invalid)).*$/gim, "")),
      fix: "Give the host a new key or certificate.",
    });
  }
  if (/Host key verification failed/.test(messages)) return unknownKey(label, target);
  if (/Permission denied \(|authentication failures/.test(messages)) {
    return new LinkError("authentication", `${label}: SSH login as ${target.user} at ${target.hostname} was refused`, {
      details,
      fix: "Check the user, and that the key, certificate or Kerberos ticket has not expired.",
    });
  }
  if (/exchange_identification/.test(messages) && !/forwarding request failed/.test(messages)) {
    return turnedAway(label, target, details);
  }
  return unreachable(label, target, details.at(-1) ?? "ssh ended", details.slice(0, -1));
}
