import { describe, expect, it } from "vitest";
import { documentIn, lineOf, parseDocument } from "../../src/kube/yaml.js";

describe("reading YAML as Kubernetes does", () => {
  it("takes a word for a number only if it begins with digits", () => {
    expect(documentIn("text: [., -., ._, e2, E10, .e1]\nnumbers: [1e3, .5, -1., 0644]")).toEqual({
      text: [".", "-.", "._", "e2", "E10", ".e1"],
      numbers: [1000, 0.5, -1, 420],
    });
  });

  it("lets a bracketed or quoted value go on at any column", () => {
    const text = 'spec:\n  command: [\n  "sh",\n"-c"\n  ]\n  script: "one;\n  two"\n  last: 1\n';
    expect(documentIn(text)).toEqual({ spec: { command: ["sh", "-c"], script: "one; two", last: 1 } });
    expect(lineOf(text, 0, ["spec", "last"])).toBe(8);
  });

  it("still refuses a bracket that is never closed", () => {
    expect(() => parseDocument("a: [1,\nb: 2\n", "pod.yaml")).toThrow("pod.yaml:2: not valid YAML");
  });
});
