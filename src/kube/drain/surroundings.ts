import { groupBy } from "../../util/collections.js";
import type { ApiReader } from "../client.js";
import { matchesNodeSelector, selectsNode, tolerates } from "../fit.js";
import type { ImageStates } from "../images.js";
import {
  containersOf,
  controllerOf,
  guards,
  isReady,
  keyOf,
  waitingContainer,
  waitingReason,
  workloadKey,
  workloadOf,
} from "../objects.js";
import { Collection, objectPath } from "../paths.js";
import { slimJob, slimObject, slimWorkload } from "../slim.js";
import type { ClusterSnapshot } from "../snapshot.js";
import type {
  BatchJob,
  Budget,
  KubeObject,
  Node,
  PersistentVolume,
  Pod,
  Volume,
  VolumeClaim,
  Workload,
} from "../types.js";

const PULL_FAILED = /^(ErrImagePull|ImagePullBackOff)$/;

/** What changes during a run. */
export interface CurrentCluster {
  node(name: string): Node | undefined;
  nodes(): Iterable<Node>;
  budgetsOf(pod: Pod): Budget[];
}

function byKey<T extends KubeObject>(objects: readonly T[] = []): Map<string, T | undefined> {
  return new Map(objects.map((object) => [keyOf(object), object]));
}

export function asSurveyed({ nodes, budgets }: ClusterSnapshot): CurrentCluster {
  const named = byKey(nodes);
  const inNamespace = groupBy(budgets, ({ metadata }) => metadata.namespace);
  return {
    node: (name) => named.get(name),
    nodes: () => nodes,
    budgetsOf: (pod) => inNamespace.get(pod.metadata.namespace)?.filter((budget) => guards(budget, pod)) ?? [],
  };
}

/** All that a pod's verdict depends on, besides the pod and the rules. */
export class Surroundings {
  private readonly workloads: Map<string, Workload | undefined>;
  private readonly jobs: Map<string, BatchJob | undefined>;
  private readonly claims: Map<string, VolumeClaim | undefined>;
  private readonly volumes: Map<string, PersistentVolume | undefined>;
  private running: Set<string> | undefined;
  /** By image, a pod that could not pull it at the time of the survey. */
  readonly failedPulls = new Map<string, Pod>();

  constructor(
    readonly cluster: CurrentCluster,
    readonly now: () => number,
    private readonly snapshot: Partial<ClusterSnapshot> = {},
    readonly images: ImageStates = {},
  ) {
    this.workloads = new Map(snapshot.workloads?.map((workload) => [`${workload.kind} ${keyOf(workload)}`, workload]));
    this.jobs = byKey(snapshot.jobs);
    this.claims = byKey(snapshot.claims);
    this.volumes = byKey(snapshot.volumes);
    for (const pod of snapshot.pods ?? []) {
      const failed = PULL_FAILED.test(waitingReason(pod) ?? "") ? waitingContainer(pod) : undefined;
      const image = failed && containersOf(pod).find(({ name }) => name === failed.name)?.image;
      if (image) this.failedPulls.set(image, pod);
    }
  }

  /** Reads what the survey lacks for a pod that came after it. A Job of the same name may be another by now. */
  async learnOf(api: ApiReader, pod: Pod): Promise<void> {
    async function learn<T>(
      known: Map<string, T | undefined>,
      key: string,
      path: string,
      slim: (it: T) => T,
    ): Promise<T | undefined> {
      if (known.has(key)) return known.get(key);
      const found = await api.find<T>(path);
      return known.set(key, found && slim(found)).get(key);
    }
    const { namespace } = pod.metadata;
    const owner = workloadOf(pod);
    if (owner?.kind === "Job") {
      const job = await api.find<BatchJob>(objectPath(Collection.jobs, owner));
      this.jobs.set(`${namespace}/${owner.name}`, job && slimJob(job));
    } else if (owner?.kind === "Deployment" || owner?.kind === "StatefulSet") {
      const path = objectPath(owner.kind === "Deployment" ? Collection.deployments : Collection.statefulSets, owner);
      await learn(this.workloads, workloadKey(owner), path, (it) => slimWorkload(owner.kind, it));
    }
    for (const { claimName } of (pod.spec.volumes ?? []).flatMap((it) => it.persistentVolumeClaim ?? [])) {
      const path = objectPath(Collection.claims, { namespace, name: claimName });
      const name = (await learn(this.claims, `${namespace}/${claimName}`, path, slimObject))?.spec.volumeName;
      if (name) await learn(this.volumes, name, objectPath(Collection.volumes, { name }), slimObject);
    }
  }

  /** Whether a pod ran that image there at the time of the survey. */
  hasRun(image: string, { metadata }: Node): boolean {
    this.running ??= new Set(
      this.snapshot.pods
        ?.filter(isReady)
        .flatMap((pod) => containersOf(pod).map((it) => `${pod.spec.nodeName} ${it.image}`)),
    );
    return this.running.has(`${metadata.name} ${image}`);
  }

  workloadOf(pod: Pod): Workload | undefined {
    const owner = workloadOf(pod);
    return owner && this.workloads.get(workloadKey(owner));
  }

  jobOf(pod: Pod): BatchJob | undefined {
    const owner = controllerOf(pod);
    return owner?.kind === "Job" ? this.jobs.get(`${pod.metadata.namespace}/${owner.name}`) : undefined;
  }

  private claimOf({ metadata }: Pod, { persistentVolumeClaim: source }: Volume): VolumeClaim | undefined {
    return source && this.claims.get(`${metadata.namespace}/${source.claimName}`);
  }

  persistentVolumeOf(pod: Pod, volume: Volume): PersistentVolume | undefined {
    return this.volumes.get(this.claimOf(pod, volume)?.spec.volumeName ?? "");
  }

  /** The claim in its template that only one node can mount, so that no replacement starts elsewhere until it has gone. */
  exclusiveClaimOf(pod: Pod): string | undefined {
    const shared = controllerOf(pod)?.kind === "StatefulSet" ? this.workloadOf(pod)?.spec.template.spec : pod.spec;
    return shared?.volumes
      ?.map((volume) => this.claimOf(pod, volume))
      .find((claim) => claim?.spec.accessModes?.every((mode) => mode.startsWith("ReadWriteOnce")))?.metadata.name;
  }

  /** Whether its replacement may be put there, given room. Taints for a cordon or a condition come and go. */
  suits(pod: Pod, node: Node): boolean {
    const pinnedTo = this.workloadOf(pod)?.spec.template.spec.nodeName;
    if (pinnedTo) return pinnedTo === node.metadata.name;
    return (
      selectsNode(pod, node) &&
      (node.spec.taints ?? []).every(
        (taint) =>
          taint.effect === "PreferNoSchedule" || taint.key.startsWith("node.kubernetes.io/") || tolerates(pod, taint),
      ) &&
      (pod.spec.volumes ?? []).every((volume) => {
        const affinity = this.persistentVolumeOf(pod, volume)?.spec.nodeAffinity?.required;
        return !affinity || matchesNodeSelector(affinity, node);
      })
    );
  }

  /** The first node but its own that suits the pod and passes the test. */
  otherNodeFor(pod: Pod, test: (node: Node) => boolean = () => true): Node | undefined {
    for (const node of this.cluster.nodes())
      if (node.metadata.name !== pod.spec.nodeName && test(node) && this.suits(pod, node)) return node;
    return undefined;
  }
}
