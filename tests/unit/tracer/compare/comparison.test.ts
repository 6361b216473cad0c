import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { formatPath } from '../../../../src/domain/paths.js';
import { changedPaths } from '../../../../src/tracer/compare/fields.js';
import type { ManifestObject } from '../../../../src/tracer/render/manifest.js';
import { fits } from '../../../../src/tracer/compare/random-text.js';
import { follow, pair } from '../../../../src/tracer/compare/pairing.js';

const seeded = { seed: 1, numRuns: 300 };
const word = fc.stringMatching(/^[A-Za-z0-9]{8,24}$/);
const words = (count: number) => fc.uniqueArray(word, { minLength: count, maxLength: count });

describe('a text fits its renders', () => {
  test('wherever a random word stands in it', () => {
    fc.assert(
      fc.property(fc.string(), fc.string(), words(3), (before, after, [stored, ...renders]) =>
        fits(
          before + stored + after,
          renders.map((render) => before + render + after),
        ),
      ),
      seeded,
    );
  });

  test('unless a word before or after the random one differs, or another line', () => {
    fc.assert(
      fc.property(words(5), ([old, now, a, b, c]) => {
        for (const shape of ['X://user:R', 'user:R@X/db', 'host=X\npassword=R', 'R\nX']) {
          const text = (host = '', random = '') =>
            shape.replace(/[XR]/g, (slot) => (slot === 'X' ? host : random));
          expect(fits(text(old, a), [text(now, b), text(now, c)])).toBe(false);
        }
      }),
      seeded,
    );
  });

  test.each([
    ['RFC 3339', (time: Date) => time.toISOString().replace(/\.\d+/, '')],
    ['HTTP', (time: Date) => time.toUTCString()],
    [
      "Go's default",
      (time: Date) => `${time.toISOString().replace('T', ' ').slice(0, -1)} +0000 UTC m=+0.05`,
    ],
    [
      'Unix',
      (time: Date) => time.toUTCString().replace(/(\w+), (\d+) (\w+) (\d+) (\S+) GMT/, '$1 $3 $2 $5 UTC $4'),
    ],
    ['epoch', (time: Date) => String(Math.floor(time.getTime() / 1000))],
  ])('however old its %s timestamp is, although they are a second apart', (_, format) => {
    const time = fc.date({ min: new Date('2020-01-01'), max: new Date('2040-01-01'), noInvalidDate: true });
    fc.assert(
      fc.property(time, time, (then, now) => {
        const line = (at: Date, who = 'me') => `by ${who} at ${format(at)}; ok`;
        const renders = [line(now), line(new Date(now.getTime() + 1000))];
        return fits(line(then), renders) && !fits(line(then, 'you'), renders);
      }),
      seeded,
    );
  });

  test('if it holds a certificate of another length, whose lines happen to agree among the renders', () => {
    const pem = (body: string) => `ca:\n-----BEGIN CERTIFICATE-----\n${body}\n-----END CERTIFICATE-----`;
    expect(fits(pem('MIID/zCC\nother\nxx=='), [pem('MIID+zCC\nsame\naa'), pem('MIID+zCC\nsame\nbb')])).toBe(
      true,
    );
  });
});

describe('the changed fields', () => {
  test('are none if the stored value is one of the renders', () => {
    fc.assert(
      fc.property(fc.jsonValue(), fc.array(fc.jsonValue(), { maxLength: 3 }), (stored, others) => {
        expect(changedPaths(stored, [stored, ...others])).toEqual([]);
      }),
      seeded,
    );
  });

  test('are some whenever stable renders differ from it', () => {
    const text = (value: unknown) =>
      JSON.stringify(value, (_, v) =>
        v?.constructor === Object ? Object.fromEntries(Object.entries(v).sort()) : v,
      );
    fc.assert(
      fc.property(fc.jsonValue(), fc.jsonValue(), (stored, render) => {
        expect(changedPaths(stored, [render, render]).length > 0).toBe(text(stored) !== text(render));
      }),
      seeded,
    );
  });

  test('are named by their paths', () => {
    const paths = changedPaths(
      { list: [{ a: 1 }], longer: [1], data: { 'tls.crt': 'a', gone: 'x', 'odd\u001b': '1' } },
      [{ list: [{ a: 2 }], longer: [1, 2], data: { 'tls.crt': 'b', added: '', 'odd\u001b': 1 } }],
    );
    expect(paths.map(formatPath)).toEqual([
      'list[0].a',
      'longer',
      'data["tls.crt"]',
      'data.added',
      'data["odd?"]',
      'data.gone',
    ]);
  });
});

describe('objects with random names', () => {
  const jobs = (...names: string[]): ManifestObject[] =>
    names.map((name) => ({
      ref: { apiGroup: 'batch', kind: 'Job', name },
      id: name,
      json: '{}',
      kept: false,
      served: true,
    }));
  const shape = (stored: string[], ...renders: string[][]) =>
    pair(
      jobs(...stored),
      renders.map((names) => jobs(...names)),
    ).map(({ ref, stored, renders }) => `${stored ? (renders.length > 0 ? '=' : '-') : '+'}${ref.name}`);

  test('are matched by count, and one more is named without its random part', () => {
    expect(shape(['run-a'], ['run-b'], ['run-c'])).toEqual(['=run-a']);
    expect(shape(['run-a'], ['run-b', 'run-c'], ['run-d', 'run-e'])).toEqual(['=run-a', '+run-*']);
  });

  test('do not hide the removal of an object with another name', () => {
    expect(shape(['fixed', 'run-a'], ['run-b'], ['run-c'])).toEqual(['=run-a', '-fixed']);
  });

  test('are followed into the upgrade, as are those named after the revision, and no others', () => {
    const stored = jobs('migrate-9', 'install');
    const trackedObjects = follow(pair(stored, [stored]), jobs('upgrade', 'migrate-10'));
    expect(trackedObjects.map(({ stored, next }) => [stored?.id, next?.id])).toEqual([
      ['migrate-9', 'migrate-10'],
      ['install', undefined],
      [undefined, 'upgrade'],
    ]);
  });
});
