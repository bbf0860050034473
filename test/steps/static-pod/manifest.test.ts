import { describe, expect, it } from "vitest";
import { manifestDiff } from "../../../src/steps/static-pod/diff.js";
import { declareTheSame, validateManifest } from "../../../src/steps/static-pod/manifest.js";

const POD = `apiVersion: v1
kind: Pod
metadata:
  name: proxy
spec:
  containers:
    - name: main
      image: nginx:1.27
`;

describe("validateManifest", () => {
  it("gives the pod's identity", () => {
    expect(validateManifest(POD, "p.yaml")).toMatchObject({
      namespace: "default",
      name: "proxy",
      containers: ["main"],
    });
  });

  it.each([
    ["", /^p.yaml:1: the manifest must be a map/],
    [POD.replace("Pod", "Deployment"), /^p.yaml:2: kind must be Pod/],
    [POD.replace("proxy", "My_Pod"), /^p.yaml:4: metadata.name must be lower-case/],
    [POD.replace("image", "imag"), /^p.yaml:7: spec.containers.0.image must name an image/],
    [`${POD}      args: [--port, 80]`, /^p.yaml:9: .*args.1 must be text/],
    [`${POD}      volumeMounts: [{ name: data, mountPath: /d }]`, /^p.yaml:9: .*names no volume/],
    [`${POD}    - { name: main, image: b }`, /^p.yaml:9: .*repeats main/],
    [`${POD}  volumes: [{ name: c, configMap: { name: c } }]`, /cannot refer to objects in the API/],
    [`${POD}---\n${POD}`, /^p.yaml:10: a second YAML document/],
  ])("refuses manifest %#", (text, refusal) => {
    expect(() => validateManifest(text, "p.yaml")).toThrow(refusal);
  });
});

it.each([
  [`# why\n${POD}`, true],
  [`${POD}      imagePullPolicy: IfNotPresent\n      resources: {}\n  hostNetwork: false\nstatus: {}`, true],
  [`${POD}      imagePullPolicy: Always`, false],
  [`${POD}  hostNetwork: true`, false],
  [POD.replace("1.27", "1.28"), false],
])("knows whether change %# can leave the pod's hash as it is", (text, isSame) => {
  expect(declareTheSame(POD, text)).toBe(isSame);
});

describe("manifestDiff", () => {
  const withSecrets = (secret) =>
    `${POD}      args: [--token=${secret}]\n      env: [{ name: DSN, value: ${secret} }] # was ${secret}\n`;

  it("shows what changes", () => {
    expect(manifestDiff("/m/p.yaml", POD, POD.replace("1.27", "1.28"))).toMatch(/^-.*nginx:1.27\n\+.*nginx:1.28$/m);
  });

  it.each([
    ["added", "", withSecrets("hunter2")],
    ["changed", withSecrets("hunter2"), withSecrets("hunter3")],
    ["removed", withSecrets("hunter2"), ""],
  ])("shows that a secret is %s, and not the secret", (_, before, after) => {
    const diff = manifestDiff("/m/p.yaml", before, after);
    expect(diff).toMatch(/^[-+].*--token=\*\*\*/m);
    expect(diff).not.toContain("hunter");
  });
});
