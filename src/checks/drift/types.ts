import type { HostFile } from "../../host/facts.js";
import type { Reading } from "../../util/reading.js";

export const PATCHES_DIR = "/etc/kubernetes/patches";

/** A kubeadm patch. Contents may hold secrets. */
export interface PatchFile {
  /** Without a folder, as `kube-apiserver+json.yaml`. */
  name: string;
  content: string;
}

export interface HostPatches {
  /** For every host. */
  all: PatchFile[];
  /** By inventory name. These win over a file of the same name in `all`. */
  hosts: Record<string, PatchFile[]>;
}

export interface EditOptions {
  keepEdits: boolean;
  patches?: HostPatches;
}

export interface HostDrift {
  /** The patches on the host, from `PATCHES_DIR` and `otherFolder`. */
  patches: PatchFile[];
  otherFolder?: { path: string; error?: string };
  /** On a control plane: what its kubeadm writes without any patch. */
  rendered?: Reading<HostFile[]>;
  /** On a control plane: what kubeadm-config names and the host lacks. */
  missingPaths?: Reading<string[]>;
}

/** What the survey lacks for telling hand edits from kubeadm's work. It may hold secrets, so it is never saved. */
export interface DriftReading {
  /** The members on which kubeadm has yet to run, by name. */
  hosts: Map<string, HostDrift>;
}
