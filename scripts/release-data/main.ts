import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { BUILT_IN_FILE } from "../../src/kube/releases/load.js";
import { messageOf } from "../../src/util/errors.js";
import { CURATED_FILE, readCurated } from "./curated.js";
import { generate, serialize, type Upstream } from "./generate.js";
import { Repository } from "./repository.js";

const options = new Command("npm run release-data --")
  .description("Writes kuberoll's release data from upstream's repositories. Each is a folder, or a URL to clone.")
  .option("--website <repository>", "the schedule and feature gates", "https://github.com/kubernetes/website")
  .option("--api <repository>", "API lifecycles; needs its tags", "https://github.com/kubernetes/api")
  .option("--containerd <repository>", "its table; needs its history", "https://github.com/containerd/containerd")
  .option("--minikube <repository>", "kubeadm's etcd and CoreDNS", "https://github.com/kubernetes/minikube")
  .option("--curated <file>", "what cannot be generated", CURATED_FILE)
  .option("--out <file>", "where to write", BUILT_IN_FILE)
  .parse()
  .opts<Record<keyof Upstream | "curated" | "out", string>>();

const scratch = mkdtempSync(join(tmpdir(), "kuberoll-release-data-"));
try {
  const curated = readCurated(options.curated);
  const upstream = {
    website: Repository.open(options.website, scratch, { needsHistory: false }),
    api: Repository.open(options.api, scratch, { needsHistory: true }),
    containerd: Repository.open(options.containerd, scratch, { needsHistory: true }),
    minikube: Repository.open(options.minikube, scratch, { needsHistory: false }),
  };
  const data = generate(upstream, curated);
  writeFileSync(options.out, serialize(data));
  console.log(`Wrote ${options.out}: up to 1.${data.minors.at(-1)?.minor}, as of ${data.asOf}.`);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
