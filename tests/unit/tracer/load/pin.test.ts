/** That Helm renders the stand-ins is tested in tests/api/tracer/trace.test.ts. */
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { pinTemplate, pinValues, unorderedKeysIn } from '../../../../src/tracer/load/pin.js';

const brief = (template: string) =>
  pinTemplate(template)
    .replace(/list `(\w+)` `[\d-]+`/g, '<$1')
    .replace(/\|include `rendergate.pin`(\|toDate `.*?`)?/g, '>');

test.each([
  ['{{ randAlphaNum 16 | b64enc }}', '{{ <randAlphaNum 16> | b64enc }}'],
  ['{{- 16 | randAlpha -}}', '{{- 16 | <randAlpha> -}}'],
  [
    '{{ printf "{\\"a\\":{\\"b\\":\\"%s\\"}}" (randAlphaNum 16) }}',
    '{{ printf "{\\"a\\":{\\"b\\":\\"%s\\"}}" (<randAlphaNum 16>) }}',
  ],
  ['{{ htpasswd (.a | lower) (randAlpha 3) }}', '{{ <htpasswd (.a | lower) (<randAlpha 3>)> }}'],
  ['{{ $ca := genCA "a|b)" 1 }}', '{{ $ca := <genCA "a|b)" 1>|fromJson }}'],
  ['{{ print now.Year uuidv4 }}', '{{ print (<now>).Year (<uuidv4>) }}'],
  ['{{ range keys .Values.keys $values }}', '{{ range <keys .Values.keys $values>|fromJsonArray }}'],
  ['now {{/* now }} */}} {{ "now" `now` .now $now }}', undefined],
  ['{{ "never closed }}\n{{ now }}', '{{ "never closed }}\n{{ (<now>) }}'],
])('%s is pinned as %s', (template, pinned = template) => {
  expect(brief(template)).toBe(pinned);
});

test('a text that calls none of the functions stays as it is, whatever else it has', () => {
  const text = fc.string({
    unit: fc.constantFrom('{{', '}}', '"', '`', "'", '\\', '/*', '*/', '(', ')', '|', ' ', '\n', '.now', 'x'),
  });
  fc.assert(
    fc.property(text, (template) => pinTemplate(template) === template),
    { seed: 1, numRuns: 500 },
  );
  const values = { a: ['{{ .b }}', 1, null] };
  expect(pinValues(values)).toBe(values);
});

test("a map is found whose keys Go's YAML library cannot sort", () => {
  const map = (...keys: string[]) => ({ inner: [Object.fromEntries(keys.map((key) => [key, 1]))] });
  expect([map('7f10a2', '7f117c', '7f1b00'), map('k8s', 'a1', 'a10', 'a2')].map(unorderedKeysIn)).toEqual([
    ['7f117c'],
    [],
  ]);
});
