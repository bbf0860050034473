import fc from "fast-check";
import { expect, it } from "vitest";
import { changesBetween, mergePatchOf } from "../../src/checks/drift/changes.js";
import { applyMerge, applyPatches, applyStrategic } from "../../src/kube/patches.js";

const pod = { spec: { containers: [{ name: "a", command: ["a"] }, { name: "b" }], tolerations: [{ key: "x" }] } };

it("merges keyed lists, replaces others, and obeys directives", () => {
  const containers = [{ name: "c" }, { name: "a", image: "i" }, { name: "b", $patch: "delete" }];
  expect(applyStrategic(pod, { spec: { containers, tolerations: [{ key: "y" }] } }).spec).toEqual({
    containers: [{ name: "c" }, { name: "a", command: ["a"], image: "i" }],
    tolerations: [{ key: "y" }],
  });
  const replacing = { containers: [{ $patch: "replace" }, { name: "z" }], tolerations: null };
  expect(applyStrategic(pod, { spec: replacing })).toEqual({ spec: { containers: [{ name: "z" }] } });
});

it("applies a target's files in the order of their names, and each document in them", () => {
  const files = [
    {
      name: "etcd2+json.yaml",
      content: "[{op: add, path: /list/-, value: 2}]\n---\n[{op: replace, path: /new, value: yes}]",
    },
    { name: "etcd1+merge.json", content: '{"list": [1]}' },
    { name: "kube-scheduler.yaml", content: "other: 1" },
    { name: "etcd3.yaml.bak", content: "other: 1" },
  ];
  expect(applyPatches({}, "etcd", files)).toEqual({ list: [1, 2], new: true });
});

it("names the patch that does not fit, and quotes none of the document", () => {
  const files = [{ name: "etcd+json.yaml", content: "[{op: test, path: /secret, value: other}]" }];
  expect(() => applyPatches({ secret: "hunter2" }, "etcd", files)).toThrow(
    /^etcd\+json.yaml: "test" at \/secret [\w ]+$/,
  );
});

it("turns any document into any other with the merge patch of their changes", () => {
  const key = fc.constantFrom("a", "b", "constructor");
  const { map } = fc.letrec((tie) => ({
    map: fc.dictionary(key, fc.oneof({ maxDepth: 3 }, fc.integer(), fc.array(fc.boolean()), tie("map")), {
      noNullPrototype: true,
    }),
  }));
  const property = fc.property(map, map, (from, to) => {
    expect(JSON.parse(JSON.stringify(applyMerge(from, mergePatchOf(changesBetween(from, to)))))).toEqual(to);
  });
  fc.assert(property, { seed: 4 });
});
