import { parseDocument } from "yaml";
import { MANIFESTS_DIR } from "../../host/facts.js";
import type { HostReader } from "../../host/types.js";
import { type Script, sh } from "../../util/shell.js";
import { OWNER, stageFolder } from "./install/owner.js";
import { BASICS, joinLines, type Remote, run, SECTIONS, Sections, USE_PROXY } from "./remote.js";
import { RUNTIME } from "./runtime.js";

const IMAGES = sh`${OWNER}
${RUNTIME}
${USE_PROXY}
find_kubelet || die "this host has no kubelet"
find_runtime
has_ctr() { [ "$runtime" = containerd ] && has ctr; }
local_images() {
  if has_ctr; then ctr --address "$socket" -n k8s.io images ls -q
  elif has crictl; then cri --timeout 60s images -o json | tr '"' '\n'
  else cat /var/lib/containers/storage/*-images/images.json 2>/dev/null | tr '"' '\n'
  fi
}
containerd_settings() { cat /etc/containerd/config.toml /etc/containerd/conf.d/*.toml 2>/dev/null | grep -v '^ *#'; }
hosts_folder=$(containerd_settings | sed -n "s/^ *config_path *= *[\"']\(\/[^\"':]*\).*/\1/p" | head -n 1)
: "\${hosts_folder:=/etc/containerd/certs.d}"
has_inline_registries() { containerd_settings | grep -qE 'registry\.(mirrors|configs)\.'; }`;

export function pullImagesScript(version: string, clusterConfiguration: string, skip: string[]): Script {
  const configuration = parseDocument(clusterConfiguration);
  configuration.set("kubernetesVersion", `v${version}`);
  return sh`stage=${stageFolder(version)} skip=${skip.join(" ")}
[ -e "$stage/ready" ] || die ${`${version} has not been staged`}
${IMAGES}
printf %s ${configuration.toString({ directives: false })} >"$work/config.yaml"
api_version=$(sed -n 's/^apiVersion: *//p' "$work/config.yaml")
printf -- '---\napiVersion: %s\nkind: InitConfiguration\nnodeRegistration:\n  name: node\n  criSocket: unix://%s\nlocalAPIEndpoint:\n  advertiseAddress: 192.0.2.1\n' \
  "$api_version" "$socket" >>"$work/config.yaml"
images=$("$stage/kubeadm" config images list --config "$work/config.yaml")
is_needed() {
  case " $skip " in *" $1 "*) return 1 ;; esac
  case $1 in kube-proxy | pause | coredns) return 0 ;; esac
  [ -e ${MANIFESTS_DIR}/"$1.yaml" ] || [ -e /etc/kubernetes/controller-manager.conf ]
}
lacking() {
  local_images >"$work/present"
  for image in $images; do
    name=\${image##*/}
    if is_needed "\${name%%[:@]*}" && ! grep -qxF "$image" "$work/present"; then echo "$image"; fi
  done
}
# crictl asks the runtime, which knows its own mirrors and passwords. ctr can only be shown the folder of mirrors.
pull() {
  if has crictl; then cri pull "$1"
  elif has_ctr && ! has_inline_registries; then
    (use_proxy; timeout 1800 ctr --address "$socket" -n k8s.io images pull --hosts-dir "$hosts_folder" "$1" >/dev/null)
  else return 1
  fi
}
absent=$(lacking)
for image in $absent; do
  echo "Pulling $image"
  pull "$image" && continue
  if has crictl; then die "$image could not be pulled"; fi
  # kubeadm asks the runtime too, but only for all of its images at once.
  "$stage/kubeadm" config images pull --config "$work/config.yaml" || [ -z "$(lacking)" ] || die "could not pull" $(lacking)
  break
done`;
}

type Findings = Awaited<ReturnType<HostReader["findImages"]>>;

const MANIFEST_TYPES = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(",");

export function parseImage(image: string): { fullName: string; registry: string; manifestUrl: string } {
  const [first = "", ...rest] = image.split("/");
  const hasRegistry = rest.length > 0 && /[.:]|^localhost$/.test(first);
  const registry = hasRegistry ? first : "docker.io";
  let path = hasRegistry ? rest.join("/") : image;
  if (registry === "docker.io" && !path.includes("/")) path = `library/${path}`;
  const [, name, tag = "latest", digest] = path.match(/^([^:@]*)(?::([^@]*))?(?:@(.*))?$/s) ?? [];
  const server = registry === "docker.io" ? "registry-1.docker.io" : registry;
  return {
    fullName: `${registry}/${name}${digest ? `@${digest}` : `:${tag}`}`,
    registry,
    manifestUrl: `https://${server}/v2/${name}/manifests/${digest ?? tag}`,
  };
}

export async function findImages(remote: Remote, images: string[]): Promise<Findings> {
  const lookups = images.map((image, at) => {
    const { fullName, registry, manifestUrl } = parseImage(image);
    return sh`echo ${at} "$(look_up ${fullName} ${registry} ${manifestUrl})" &`;
  });
  const script = sh`${BASICS}
${SECTIONS}
${IMAGES}
use_proxy
present=$(local_images)
has_mirror() {
  [ -d "$hosts_folder/$1" ] || [ -d "$hosts_folder/_default" ] || has_inline_registries ||
    grep -rqs '^ *\[\[registry' /etc/containers/registries.conf /etc/containers/registries.conf.d
}
# look_up IMAGE REGISTRY URL
look_up() {
  if printf '%s\n' "$present" | grep -qxF -e "$1"; then echo present; return; fi
  case $(curl -q -gsIL -o /dev/null -w '%{http_code}' --max-time 5 -H ${`Accept: ${MANIFEST_TYPES}`} "$3" 2>/dev/null) in
    200) echo available ;;
    404) if has_mirror "$2"; then echo unknown; else echo missing; fi ;;
    *) echo unknown ;;
  esac
}
section found
${joinLines(lookups)}
wait`;
  const lines = new Sections(await run(remote, "look for images", script)).lines("found");
  const answers = new Map(lines.map((line) => line.split(" ") as [string, Findings[string]]));
  return Object.fromEntries(images.map((image, at) => [image, answers.get(String(at)) ?? "unknown"]));
}
