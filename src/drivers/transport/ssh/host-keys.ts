import type { ServerHostKeyAlgorithm } from "ssh2";
import { LinkError } from "../../../util/errors.js";
import { quote } from "../../../util/shell.js";
import { fingerprint, KnownHosts, type KnownKey, keyType } from "./known-hosts.js";
import type { Questions } from "./questions.js";
import type { Target } from "./target.js";

const ALGORITHMS: readonly ServerHostKeyAlgorithm[] = [
  "ssh-ed25519",
  "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521",
  "rsa-sha2-512",
  "rsa-sha2-256",
  "ssh-rsa",
];

function knownName({ hostKeyAlias, hostname, port }: Target): string {
  return (hostKeyAlias ?? (port === 22 ? hostname : `[${hostname}]:${port}`)).toLowerCase();
}

/** Decides whether a host is who it should be. */
export class HostKeys {
  private readonly files = new KnownHosts();
  /** Keys accepted in this run, which hold even when known_hosts is /dev/null or read-only. */
  private readonly accepted = new Map<string, string>();

  constructor(private readonly questions: Questions) {}

  hasAuthority(target: Target): boolean {
    return this.entries(target).some(({ marker }) => marker === "@cert-authority");
  }

  /** Types on file come first, or a host with several keys would show one that cannot be checked. */
  algorithms(target: Target): ServerHostKeyAlgorithm[] {
    const onFile = new Set(this.entries(target).flatMap(({ marker, type }) => (marker === undefined ? [type] : [])));
    const isOnFile = (algorithm: string): boolean => onFile.has(algorithm.replace(/^rsa-sha2-\d+$/, "ssh-rsa"));
    return [...ALGORITHMS.filter(isOnFile), ...ALGORITHMS.filter((algorithm) => !isOnFile(algorithm))];
  }

  async verify(label: string, target: Target, key: Buffer): Promise<void> {
    const name = knownName(target);
    const encoded = key.toString("base64");
    const shown = `${keyType(key)} ${fingerprint(key)}`;
    const entries = this.entries(target, encoded);

    const revoked = entries.find((entry) => entry.marker === "@revoked" && entry.key === encoded);
    if (revoked !== undefined) {
      throw new LinkError("host-key", `${label}: its host key is revoked at ${revoked.file}:${revoked.line}`, {
        details: [`${name} offered ${shown}.`],
        fix: "Give the host a new key, and add that to known_hosts.",
      });
    }
    const known = entries.filter((entry) => entry.marker === undefined);
    if (known.some((entry) => entry.key === encoded)) return;
    const other = known.find((entry) => entry.type === keyType(key)) ?? known[0];
    if (other !== undefined) {
      const detail = `${name} offered ${shown}. Either it was reinstalled, or something else is answering in its place.`;
      throw changedKey(label, target, other.file, other.line, [detail]);
    }

    const identity = `${name} by ${target.route}`;
    const earlier = this.accepted.get(identity);
    if (earlier === encoded) return;
    if (earlier !== undefined) {
      throw new LinkError("host-key", `${label}: its host key has changed during this run`, {
        details: [`${name} now offers ${shown}.`],
        fix: "Find out why, then run the same command again.",
      });
    }
    if (!(await this.mayTrust(label, target, shown))) throw unknownKey(label, target, shown);
    if (!this.accepted.has(identity) && target.unknownKeys !== "tolerate") this.record(target, key);
    this.accepted.set(identity, encoded);
  }

  private async mayTrust(label: string, target: Target, shown: string): Promise<boolean> {
    if (target.unknownKeys !== "ask") return target.unknownKeys !== "refuse";
    const question = `${label}: ${knownName(target)} is not in known_hosts. Its key is ${shown}. Trust it?`;
    return this.questions.confirm(question, `${knownName(target)} ${shown}`);
  }

  private record(target: Target, key: Buffer): void {
    const [file] = target.userKnownHostsFiles;
    try {
      if (file !== undefined) this.files.add(file, knownName(target), key, target.hashesKnownHosts);
    } catch {
      // As with ssh, a file that cannot be written only means being asked again next time.
    }
  }

  private entries(target: Target, offeredKey?: string): KnownKey[] {
    const files = [...target.userKnownHostsFiles, ...target.globalKnownHostsFiles];
    const entries = this.files.find(files, knownName(target));
    if (target.port === 22 || target.hostKeyAlias !== undefined) return entries;
    // As for ssh, the name without its port can vouch for a key, but is no evidence of a change.
    const portless = this.files.find(files, target.hostname.toLowerCase());
    const hasOwnKey = entries.some(({ marker }) => marker === undefined);
    return [
      ...entries,
      ...portless.filter(({ marker, key }) => marker !== undefined || (!hasOwnKey && key === offeredKey)),
    ];
  }
}

export function changedKey(label: string, target: Target, file: string, line: number, details?: string[]): LinkError {
  return new LinkError("host-key", `${label}: its host key has changed from the one at ${file}:${line}`, {
    details,
    fix: `If the new key is right, remove the old one: ssh-keygen -f ${quote(file)} -R ${quote(knownName(target))}`,
  });
}

export function unknownKey(label: string, target: Target, shown?: string): LinkError {
  const [file = "known_hosts"] = target.userKnownHostsFiles;
  return new LinkError("host-key", `${label}: its host key is not in ${file}`, {
    details: shown === undefined ? [] : [`${knownName(target)} offered ${shown}.`],
    fix:
      "Check the key and add it there, by logging in once with ssh or by running kuberoll in a terminal. " +
      "To trust hosts on first sight: --ssh-common-args='-o StrictHostKeyChecking=accept-new'",
  });
}
