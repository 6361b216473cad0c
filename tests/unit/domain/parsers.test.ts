import { describe, expect, test } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { digest, formatLedger, parseLedger } from '../../../src/domain/force/ledger.js';
import { formatSelector, matchesLabels, parseSelector } from '../../../src/domain/selectors.js';
import { oneLine, shellWord } from '../../../src/domain/text.js';
import { parseDuration } from '../../../src/domain/time.js';
import { ApiError, statusError } from '../../../src/kube/errors.js';
import { WatchDecoder } from '../../../src/kube/watch-lines.js';

const RUNS = { seed: 1, numRuns: 500 };

/** The text with a stretch cut out and something else put in. */
const mangled = (text: string) =>
  fc
    .tuple(fc.nat(text.length), fc.nat(12), fc.oneof(fc.string(), fc.json({ maxDepth: 1 })))
    .map(([at, cut, junk]) => text.slice(0, at) + junk + text.slice(at + cut));

describe('durations', () => {
  test.each([
    ['0', 0],
    ['+5s', 5000],
    ['1m30s', 90_000],
    ['1.5h', 5_400_000],
    ['.5s', 500],
    ['1.s', 1000],
    ['1500µs', 1.5],
    ['2ms1h', 3_600_002],
  ])('%s is %d ms', (text, ms) => {
    expect(parseDuration(text)).toBe(ms);
  });

  test.each(['', '5', '-1s', '1d', '1 s', 's', '.s', '1e3s', '1s ', '1m30', '00', '9999999h'])(
    '%j is refused',
    (text) => {
      expect(parseDuration(text)).toBeUndefined();
    },
  );

  test('parts add up', () => {
    const property = fc.property(fc.nat(999), fc.nat(999), fc.nat(999), fc.nat(999), (h, m, s, ms) => {
      expect(parseDuration(`${h}h${m}m${s}s${ms}ms`)).toBe(((h * 60 + m) * 60 + s) * 1000 + ms);
    });
    fc.assert(property, RUNS);
  });

  test('any text gives a finite time or nothing', () => {
    const text = fc.string({ unit: fc.constantFrom(...'0123456789.+-hmsnuµ e') });
    fc.assert(
      fc.property(
        text,
        (value) => Number.isFinite(parseDuration(value) ?? 0) && (parseDuration(value) ?? 0) >= 0,
      ),
      RUNS,
    );
  });
});

describe('the ledger', () => {
  /** Version 1, as released. Every later release must read it whole. */
  const V1 =
    '{"version":1,"token":"2026-01-01T00:00:00.000123456Z","at":"2026-01-01T00:00:00.000Z","spent":2.5,"generation":7,' +
    '"baseline":{"revision":2,"failures":0,"generation":7,"handled":"old"},"missing":{"cozystack:backup":["1vpem0w"]},"inputs":["pnlqfq"],' +
    '"outcome":"futile","endedAt":"2026-01-01T00:00:09.000Z","message":"nothing came","fruitless":4,"swallowed":0,"backoffs":2}';

  test('version 1 is read whole, and its digests still mean the same objects', () => {
    expect(formatLedger(parseLedger(V1))).toBe(V1);
    expect(parseLedger(V1)).toMatchObject({
      at: Date.UTC(2026, 0),
      end: { outcome: 'futile', at: Date.UTC(2026, 0) + 9000 },
    });
    expect(digest('CNPG.strategy.backups.cozystack.io//cozy-default-cnpg')).toBe('1vpem0w');
  });

  test('fields of a later version are passed over', () => {
    expect(parseLedger(V1.replace('"version":1', '"version":2,"more":{}'))).toEqual(parseLedger(V1));
  });

  test('it stays small however much is missing, and says that it is partial', () => {
    const many = Array.from({ length: 1000 }, (_, index) => digest(String(index)));
    const text = formatLedger({ ...parseLedger(V1), missing: new Map([['gate', many]]), inputs: many });
    expect(text.length).toBeLessThan(1200);
    expect(parseLedger(text).partial).toBe(true);
  });

  test('any edit gives sane numbers that survive a round trip, or nothing', () => {
    const edited = fc
      .tuple(fc.constantFrom(...Object.keys(JSON.parse(V1))), fc.jsonValue())
      .map(([key, value]) => JSON.stringify({ ...JSON.parse(V1), [key]: value }));
    const property = fc.property(fc.oneof(mangled(V1), edited, fc.json()), (text) => {
      const ledger = parseLedger(text);
      if (ledger === undefined) return;
      const numbers = [ledger.spent, ledger.fruitless, ledger.swallowed, ledger.backoffs];
      expect(numbers.every((value) => Number.isFinite(value) && value >= 0)).toBe(true);
      expect(parseLedger(formatLedger(ledger))).toMatchObject({
        at: ledger.at,
        spent: ledger.spent,
        end: ledger.end,
      });
    });
    fc.assert(property, RUNS);
  });
});

describe('watch lines', () => {
  const TYPE = { apiVersion: 'v1', kind: 'Secret' };
  const annotations = { keep: 'é', 'kubectl.kubernetes.io/last-applied-configuration': 'canary' };
  const line = (type, metadata = {}) =>
    `${JSON.stringify({ type, object: { metadata: { name: 'a', resourceVersion: '2', ...metadata } } })}\n`;
  const BODY =
    line('ADDED', { managedFields: [{}], annotations }) +
    line('BOOKMARK', { name: undefined }) +
    line('MODIFIED') +
    line('DELETED');

  function decode(...chunks: string[]) {
    const decoder = new WatchDecoder(TYPE);
    const events = chunks.flatMap((chunk) => [...decoder.push(chunk)]);
    decoder.end();
    return events;
  }

  test('objects get their type, and lose their managed fields and last-applied annotation', () => {
    expect(decode(BODY).map(({ type }) => type)).toEqual(['put', 'bookmark', 'put', 'delete']);
    expect(decode(BODY)[0].item).toEqual({
      ...TYPE,
      metadata: { name: 'a', uid: '', resourceVersion: '2', annotations: { keep: 'é' } },
    });
  });

  test('it does not matter where the chunks are cut', () => {
    const property = fc.property(fc.array(fc.nat(BODY.length)), (points) => {
      const cuts = [0, ...points.sort((a, b) => a - b)];
      expect(decode(...cuts.map((start, index) => BODY.slice(start, cuts[index + 1])))).toEqual(decode(BODY));
    });
    fc.assert(property, RUNS);
  });

  test('an ERROR event is an error with its code', () => {
    const error = `${JSON.stringify({ type: 'ERROR', object: { code: 410, reason: 'Expired', message: 'canary' } })}\n`;
    expect(() => decode(error)).toThrow(
      expect.objectContaining({ status: 410, message: 'the API server answered 410 Expired' }),
    );
  });

  test('a body that is cut short, or never ends its line, is an error', () => {
    expect(() => decode(BODY.slice(0, -5))).toThrow('truncated');
    expect(() => decode('x'.repeat(17 << 20))).toThrow('too long');
  });

  test('any damage gives named objects or an ApiError that quotes nothing', () => {
    const property = fc.property(mangled(BODY), (body) => {
      try {
        return decode(body).every(
          (event) => event.type === 'bookmark' || typeof event.item.metadata.name === 'string',
        );
      } catch (error) {
        return error instanceof ApiError && !error.message.includes('canary');
      }
    });
    fc.assert(property, RUNS);
  });
});

test("an error keeps the fields at fault, and none of the server's words", () => {
  const causes = [{ field: 'spec.values', message: 'canary' }, { field: 'the canary is "here"' }];
  const error = statusError(422, { reason: 'Invalid', message: 'canary', details: { causes } });
  expect(error.message).toBe('the API server answered 422 Invalid (spec.values)');
});

describe('label selectors', () => {
  const labels = { shard: 'a', 'example.com/tier': 'gold' };
  test.each([
    ['', true],
    ['shard=a', true],
    ['shard == b', false],
    ['shard!=a', false],
    ['other!=a', true],
    ['shard in (b, a), example.com/tier', true],
    ['shard notin (a)', false],
    ['!shard', false],
    ['!constructor', true],
  ])('%j matches: %s, also after a round trip', (text, expected) => {
    const selector = parseSelector(text);
    expect(
      [selector, parseSelector(formatSelector(selector))].map((each) => matchesLabels(each, labels)),
    ).toEqual([expected, expected]);
  });

  test.each(['=a', 'a b', 'a in (b', 'a=b=c', 'a,', '!', 'a=(b,c)', 'a>1'])('%j is refused', (text) => {
    expect(parseSelector(text)).toBeUndefined();
  });
});

test('a shell reads each quoted word back as it was', () => {
  const words = [
    ...fc.sample(fc.string({ minLength: 1 }), { seed: 1, numRuns: 200 }),
    '$(id)',
    "it's",
    '*',
    '~',
  ];
  const printed = execFileSync('sh', ['-c', `printf '%s\\n' ${words.map(shellWord).join(' ')}`], {
    encoding: 'utf8',
  });
  expect(printed.split('\n').slice(0, -1)).toEqual(words);
});

test("others' text can neither break a line nor steer a terminal", () => {
  expect(oneLine('a\nb\u001b[2Jc\u202ed', 100)).toBe('a b [2Jc d');
});
