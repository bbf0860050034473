import fc from "fast-check";
import { expect, it } from "vitest";
import {
  checkExpression,
  checkTemplate,
  escapeTemplate,
  renderTemplate,
  TemplateError,
  testExpression,
} from "../../../src/ansible/jinja/index.js";
import { toPlain } from "../../../src/ansible/jinja/values.js";

const variables = new Map<string, unknown>(
  Object.entries({
    name: "web-12",
    list: ["a", "b"],
    map: { z: 1, x: { y: 2 } },
    disks: [
      { size: 1, id: "p" },
      { size: 2, id: "q" },
    ],
    result: { failed: true, changed: false, stdout: "{{ ok }}\n" },
    nothing: null,
  }),
);
const scope = {
  resolve: (name: string) => variables.get(name),
  lookup: (plugin: string, term: string) => `${plugin}:${term}`,
};
const render = (text: string) => toPlain(renderTemplate(text, scope));

it.each([
  ["{{ list }}", ["a", "b"]],
  ["{{ 1 + 2 * 3 }}", 7],
  ["{{ '7' }}", "7"],
  ["{{ 4 / 2 }} {{ 7 // 2 }} {{ -7 % 3 }}", "2.0 3 2"],
  ["{{ list }} {{ map }} {{ nothing }} {{ true }}", "['a', 'b'] {'z': 1, 'x': {'y': 2}}  True"],
  ["{{ name[-2:] }} {{ list[::-1] | join }} {{ list.0 }} {{ name.split('-')[0] }}", "12 ba a web"],
  ["{{ no.such.key | default('d') }}{{ '' | d('e', true) }}{{ nothing | default('f') }}", "de"],
  [String.raw`{{ name | regex_replace('^(\w+)-(?P<n>\d+)$', '\g<n>.\1') }}`, "12.web"],
  [String.raw`{{ name | regex_search('(\d)(\d)', '\2') + name | regex_findall('\d') }}`, ["2", "1", "2"]],
  ["{{ disks | selectattr('size', 'gt', 1) | map(attribute='id') | map('upper') | first }}", "Q"],
  ["{{ map | combine({'x': {'w': 3}}, recursive=true) | to_json }}", '{"z": 1, "x": {"y": 2, "w": 3}}'],
  ["{{ map | dict2items | items2dict | to_nice_yaml | from_yaml }}", { z: 1, x: { y: 2 } }],
  [`{{ ('{"a": [1, 2]}' | from_json).a | sum }}`, 3],
  ["{{ ['b', 'A', 'a', ['c', none]] | flatten | unique | difference(['c']) | sort }}", ["A", "b"]],
  ["{{ '%02d-%s' | format(3, 'a') }} {{ '{}:{:02d}'.format('a', 3) }}", "03-a a:03"],
  ["{{ ['12.7' | int, 'x' | int(5), 2.5 | round, 'Yes' | bool, 'y' | bool] }}", [12, 5, 2, true, false]],
  [`{{ "it's; $x" | quote }}`, String.raw`'it'\''s; $x'`],
  ["{{ '/a/b.txt' | ansible.builtin.basename | b64encode | b64decode }}", "b.txt"],
  ["{% for k, v in map.items() %}{{ loop.index }}{{ k }}{{ ',' if not loop.last }}{% endfor %}", "1z,2x"],
  ["{% for x in list if x == 'q' %}a{% else %}none{% endfor %}", "none"],
  ["{% if nothing %}\na\n{% elif list %}\nb\n{% else %}\nc\n{% endif %}", "b\n"],
  ["{% set n = namespace(c=0) %}{% for i in range(1, 4) %}{% set n.c = n.c + i %}{% endfor %}{{ n.c }}", 6],
  ["{% set r = [] %}{% for x in list %}{% set _ = r.append(x ~ 1) %}{% endfor %}{{ r }}", ["a1", "b1"]],
  ["a  {{- 'b' -}}  c{# note #}{% raw %}{{ d }}{% endraw %}", "abc{{ d }}"],
  ["{{ lookup('ansible.builtin.env', 'HOME') }}", "env:HOME"],
])("renders %s", (text, expected) => {
  expect(render(text)).toEqual(expected);
});

it.each([
  "missing is not defined and name is defined",
  "missing is defined and missing > 1 or 1 < 2 < 3",
  "'1.30.2' is version('1.4', '>')",
  "'1.0.0-rc.1' is version('1.0.0', 'lt', version_type='semver')",
  "name is match('web') and name is not match('12') and name is search('12$')",
  "result is failed and result is not succeeded and result is not changed and result is not skipped",
  "'{{ ok }}' in result.stdout and 'q' not in list",
  "not [] and not {} and not '' and not 0.0",
  "{{ 6 is divisibleby 3 }}",
])("holds: %s", (expression) => {
  checkExpression(expression);
  expect(testExpression(expression, scope)).toBe(true);
  if (!expression.startsWith("{{")) expect(testExpression(`not (${expression})`, scope)).toBe(false);
});

it.each([
  ["{{ missing == 1 }}", /missing is undefined/],
  ["{{ [missing] }}", /missing is undefined/],
  ["{{ 'a' + 1 }}", /expected a number/],
  ["{{ list.append(1) }}", /made in the same template/],
  ["{{ map.constructor }}", /has no 'constructor'/],
  ["{{ list['__proto__'] }}", /has no '__proto__'/],
  ["{{ name.constructor('return 1')() }}", /can be called/],
  ["{{ name | constructor }}", /unknown filter/],
  ["{{ 'a' * 10 ** 9 }}", /limit/],
  ["{{ range(10 ** 9) }}", /limit/],
  ["{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", /limit/],
  [`{{ ${"(".repeat(200)} }}`, /limit/],
])("refuses case %#", (text, message) => {
  expect(() => render(text)).toThrow(message);
});

it("leaves prototypes alone", () => {
  expect(render("{% set m = {} %}{% set _ = m.update({'__proto__': {'a': 1}}) %}{{ m.a is defined }}")).toBe(false);
});

it("checks syntax and names without rendering", () => {
  expect(() => checkTemplate("{{ missing | default(1) | expanduser }}")).not.toThrow();
  expect(() => checkTemplate("{% if false %}{{ a | defualt }}{% endif %}")).toThrow(/unknown filter `defualt`/);
  expect(() => checkTemplate("{% if a %}")).toThrow(/endif/);
  expect(() => checkExpression("a is sucess")).toThrow(/unknown test/);
  expect(() => checkExpression("a = 1")).toThrow(/found `=`/);
});

const soup = (pieces: string[]) => fc.array(fc.constantFrom(...pieces), { maxLength: 12 });

it("renders escaped text to itself", () => {
  fc.assert(
    fc.property(soup([..."{{{}%#-'\\\n a"]), (letters) => {
      expect(render(escapeTemplate(letters.join("")))).toBe(letters.join(""));
    }),
    { seed: 5, numRuns: 1000 },
  );
});

it("gives a value or a TemplateError for any expression", () => {
  const value = fc.constantFrom(..."name list map disks nothing missing 0 -1 1.5 '' '(' true".split(" "));
  const filters =
    "join sort sum int round batch indent split combine extract format map select to_yaml regex_search hash";
  const step = fc.oneof(
    fc.tuple(fc.constantFrom(..."+ * % ** ~ in < and".split(" ")), value).map((parts) => parts.join(" ")),
    fc
      .tuple(fc.constantFrom(...filters.split(" ")), fc.array(value, { maxLength: 2 }))
      .map(([f, args]) => `| ${f}(${args})`),
    soup([..."[](){}:,.|'", "is", "if", "0"]).map((parts) => parts.slice(0, 3).join(" ")),
  );
  fc.assert(
    fc.property(value, fc.array(step, { maxLength: 3 }), (start, steps) => {
      try {
        render(`{{ ${start} ${steps.join(" ")} }}`);
      } catch (error) {
        expect(error).toBeInstanceOf(TemplateError);
      }
    }),
    { seed: 5, numRuns: 5000 },
  );
});
