import { expect, test } from "vitest";
import { parseFacts } from "../../../src/drivers/linux/facts/index.js";
import { argsFromUnit } from "../../../src/drivers/linux/facts/kubelet.js";
import { keyringExpiry } from "../../../src/drivers/linux/facts/openpgp.js";
import { parseImage } from "../../../src/kube/images.js";

function factsFrom(...sections: [name: string, body?: string, subject?: string][]) {
  return parseFacts(sections.map(([name, body = "", subject = ""]) => `\0${name}\0${subject}\0${body}`).join(""), 0, 0);
}

test("a host with no kubelet has no node", () => {
  expect(factsFrom(["uname", "lb 6.1.0 aarch64\n"], ["distribution", "k3s\n"])).toMatchObject({
    hostname: "lb",
    architecture: "arm64",
    otherDistribution: "k3s",
    node: undefined,
  });
});

test("a host tells its release, its time zone and its default route", () => {
  const facts = factsFrom(
    ["os", 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="22.04"\nVERSION_CODENAME=jammy\n'],
    ["utc-offset", "+0530\n"],
    ["route", "8.8.8.8 via 10.0.0.1 dev ens3 src 10.0.0.5 uid 0 \n    cache \n"],
  );
  expect(facts).toMatchObject({
    os: { id: "ubuntu", like: "debian", version: "22.04", codename: "jammy" },
    utcOffset: "+0530",
    defaultRoute: { address: "10.0.0.5", interface: "ens3", gateway: "10.0.0.1" },
  });
  expect(factsFrom(["os", 'VERSION_ID="12"\n'], ["point-release", "12.15\n"]).os.version).toBe("12.15");
  expect(factsFrom(["route", ""]).defaultRoute).toBeUndefined();
});

test("an interrupted install from the legacy repository shows, without the password", () => {
  const { node } = factsFrom(
    ["owner", "apt"],
    ["packages", "kubeadm 1.27.3-00 held whole\nkubelet 1.27.3-00 free broken\n"],
    ["repository", "https://me:secret@apt.kubernetes.io/\n", "/etc/apt/sources.list"],
  );
  expect(node?.install).toEqual({
    kind: "apt",
    held: ["kubeadm"],
    interrupted: true,
    repository: { file: "/etc/apt/sources.list", url: "https://apt.kubernetes.io/", legacy: true },
  });
});

test("a stopped kubelet's flags come from its unit, and files win over Environment", () => {
  const unit = [
    "ExecStart={ path=/bin/kubelet ; argv[]=/bin/kubelet $A $B $UNSET --node-ip=${IP} ; ignore_errors=no }",
    'Environment="A=--config=/c --v=2" B=--overridden IP=10.0.0.1',
    "EnvironmentFiles=/env (ignore_errors=yes)",
  ];
  const files = [{ path: "/env", content: '# B=--commented\nB="--one \\\n--two=2"\n' }];
  expect(argsFromUnit(unit, files)).toEqual(["--config=/c", "--v=2", "--one", "--two=2", "--node-ip=10.0.0.1"]);
});

test("a key expires as its newest signature says, binary or armoured", () => {
  const word = (value: number) => [...Buffer.from(value.toString(16).padStart(8, "0"), "hex")];
  const key = [0x99, 0, 5, 4, ...word(1000)];
  const signature = (signed: number, life: number) =>
    [[0xc2, 18, 4, 0x13, 1, 8, 0, 12], [5, 2], word(signed), [5, 9], word(life)].flat();
  const keyring = Buffer.from([...key, ...signature(3000, 900), ...signature(2000, 100)]);
  const armoured = `-----BEGIN PGP PUBLIC KEY BLOCK-----\nVersion: 2\n\n${keyring.toString("base64")}\n=abcd\n-----END`;
  expect(keyringExpiry(keyring)).toBe(1_900_000);
  expect(keyringExpiry(Buffer.from(armoured))).toBe(1_900_000);
  expect(keyringExpiry(Buffer.from([...keyring, ...key]))).toBe(Number.POSITIVE_INFINITY);
  expect(keyringExpiry(Buffer.from("not a key"))).toBeUndefined();
});

test.each([
  ["nginx", "https://registry-1.docker.io/v2/library/nginx/manifests/latest"],
  ["mirror:5000/a/b:1", "https://mirror:5000/v2/a/b/manifests/1"],
  ["r.example/a:1@sha256:ab", "https://r.example/v2/a/manifests/sha256:ab"],
])("%s is looked for at %s", (image, url) => {
  expect(parseImage(image).manifestUrl).toBe(url);
});
