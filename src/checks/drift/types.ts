import type { PatchFile } from "../../kube/patches.js";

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
