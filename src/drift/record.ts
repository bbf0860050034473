import type { HostFile } from "../host/facts.js";
import type { StepContext } from "../steps/step.js";
import { KuberollError } from "../util/errors.js";
import { type AddonOwners, OWNERS_NOTE, surveyedOwners } from "./addons.js";
import type { Doc } from "./documents.js";
import type { Environment } from "./proxy.js";

/** What a resumed run must know of a host as it was. A host with none of it has no record. */
export interface HostRecord {
  proxyEnvironment?: Environment;
  unitFiles?: HostFile[];
  /** A strategic patch, for a kubeadm too old to apply it. */
  coreDnsPatch?: Doc;
}

export function hostNote(name: string): string {
  return `drift/host/${name}`;
}

export function hostRecord({ notes, hostName }: StepContext<unknown>): HostRecord | undefined {
  return notes.run.get<HostRecord>(hostNote(hostName));
}

/** Whose the add-ons were before the run changed anything. */
export function addonOwners({ notes, survey }: StepContext<unknown>): Promise<AddonOwners> {
  return notes.run.remember(OWNERS_NOTE, () => {
    const owners = surveyedOwners(survey);
    if (owners) return owners;
    throw new KuberollError(`Cannot tell which add-ons the cluster has: ${survey.cluster.error}`, {
      fix: "Run the same command again once an API server answers.",
    });
  });
}
