import type { ReleaseData } from "../../src/kube/releases/schema.js";
import { groupBy } from "../../src/util/collections.js";
import { compareVersions, minorOf, plainVersion } from "../../src/util/version.js";
import type { Repository } from "./repository.js";

const PATH = "pkg/minikube/constants/constants_kubeadm_images.go";

/** minikube records what `kubeadm config images list` prints in every release. */
export function readBundled(minikube: Repository, minors: readonly number[]): ReleaseData["bundled"] {
  const releases = [...minikube.file(PATH).matchAll(/"v(1\.\d+\.\d+[^"]*)": \{([^}]*)\}/g)]
    .flatMap(([, version = "", images = ""]) => {
      const etcd = plainVersion(images.match(/"etcd":.*/)?.[0]);
      const coreDns = plainVersion(images.match(/coredns":.*/)?.[0]);
      return etcd && coreDns ? [{ first: version, last: version, etcd, coreDns }] : [];
    })
    .sort((a, b) => compareVersions(a.first, b.first));
  if (releases.length === 0) throw minikube.lacks(`the images of any release in ${PATH}`);
  const byMinor = groupBy(releases, ({ first }) => minorOf(first));
  return minors.flatMap((minor) => {
    const all = byMinor.get(minor) ?? [];
    const final = all.filter(({ first }) => !first.includes("-"));
    const ranges: ReleaseData["bundled"] = [];
    for (const release of final.length > 0 ? final : all.slice(-1)) {
      const range = ranges.at(-1);
      if (range?.etcd === release.etcd && range.coreDns === release.coreDns) range.last = release.last;
      else ranges.push(release);
    }
    return ranges;
  });
}
