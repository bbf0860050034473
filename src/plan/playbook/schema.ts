import type { z } from "zod";
import type { Step } from "../../steps/step.js";
import { inputSchemaOf } from "./arguments.js";
import { playKeywords, TEMPLATE, taskKeywords } from "./keywords.js";

type Schema = z.core.JSONSchema.BaseSchema;

/** The JSON Schema for editors, as the text of playbooks/schema.json. */
export function playbookSchema(steps: Iterable<Step>): string {
  const sorted = [...steps].sort((a, b) => (a.name < b.name ? -1 : 1));
  const spellings = sorted.flatMap(({ name, aliases = [] }) =>
    [name, ...aliases].flatMap((it) => [it, `ansible.builtin.${it}`]).map((key) => ({ key, name })),
  );
  const play = inputSchemaOf(playKeywords);
  const schema = {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "kuberoll playbook",
    type: "array",
    minItems: 1,
    items: { $ref: "#/definitions/play" },
    definitions: {
      play: {
        ...play,
        properties: { ...play.properties, tasks: { type: "array", items: { $ref: "#/definitions/task" } } },
        additionalProperties: false,
      },
      task: {
        type: "object",
        properties: {
          ...inputSchemaOf(taskKeywords).properties,
          ...Object.fromEntries(spellings.map(({ key, name }) => [key, { $ref: `#/definitions/${name}` }])),
        },
        additionalProperties: false,
        oneOf: spellings.map(({ key }) => ({ required: [key] })),
      },
      template: { type: "string", pattern: TEMPLATE.source },
      ...Object.fromEntries(sorted.map((step) => [step.name, stepSchema(step)])),
    },
  };
  return `${JSON.stringify(schema, null, 2)}\n`;
}

/** No argument is required here, since `args:` may supply it. */
function stepSchema({ summary, args, freeForm }: Step): Schema {
  const properties = Object.entries(inputSchemaOf(args).properties ?? {}).map(([name, schema]) => {
    const { description, ...rest } = typeof schema === "object" ? schema : {};
    return [name, { description, anyOf: [rest, { $ref: "#/definitions/template" }] }];
  });
  const asText: Schema[] = freeForm ? [{ type: "string" }, { type: "boolean" }] : [{ type: "string", pattern: "=" }];
  return {
    description: summary,
    anyOf: [
      { type: "object", properties: Object.fromEntries(properties), additionalProperties: false },
      { type: "null" },
      ...(properties.length > 0 ? asText : []),
    ],
  };
}
