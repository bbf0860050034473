import type { InstallFacts } from "./facts.js";

export interface ContainerdQuery {
  /** `2.1` or `2.1.4`. Without it, any. */
  version?: string;
  /** What stands for https://github.com, for bare binaries. */
  mirror: string;
}

/** What one binary makes of the host's configuration, as TOML. It may hold secrets. */
export interface ContainerdSettings {
  effective: string;
  defaults: string;
}

/** A host's containerd, and what it could be replaced with. */
export interface ContainerdInstall {
  /** What owns its binary. */
  kind: InstallFacts["kind"];
  /** Its own package, then runc's if that is another. None with bare binaries. */
  packages: string[];
  version: string;
  runningVersion?: string;
  offers: string[];
  /** Why `offers` may be incomplete. */
  problem?: string;
  configFile: string;
  /** Absent if it cannot read its own configuration. */
  settings?: ContainerdSettings;
  /** Of its systemd unit. */
  killMode: string;
  /** The full names of the images that it converted from Docker's schema 1. */
  schema1Images: string[];
}

export interface ContainerdReply {
  installed: ContainerdSettings;
  /** Absent if it refuses the configuration, and then `refusal` has its words, which may hold secrets. */
  staged?: ContainerdSettings;
  refusal?: string;
}

export type ContainerdJob =
  /** Downloads it and its runc, and keeps a copy of what is installed. Without `runc`, bare binaries get the one that it was tested with. */
  | { kind: "stage-containerd"; version: string; runc?: string; mirror: string }
  /** Installs what is staged and restarts it, and fails unless it then serves the CRI. Holds and the configuration stay. */
  | { kind: "install-containerd"; version: string }
  /** Likewise, with what was kept when `version` was staged. */
  | { kind: "restore-containerd"; version: string };
