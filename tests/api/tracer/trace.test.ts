import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { CONFIG_MAP, object, type Json } from '../../support/api.js';
import { customKind, installCrds } from '../../support/crds.js';
import { configMap, document, INPUT, job, KEPT_PASSWORD, secret } from '../../support/inline-chart.js';
import { output, tempDir } from '../../support/processes.js';
import { rendergate } from '../../support/rendergate.js';
import { TraceBed } from '../../support/trace-bed.js';
import { mergeValues } from '../../../src/flux/values.js';

const WIDGET = customKind('example.com/v1', 'Widget');
const OUTPUT = configMap('output', { value: '$input.value | default "none"' });
const KEEP = 'annotations: {helm.sh/resource-policy: keep}';

let bed: TraceBed;
beforeAll(async () => {
  bed = await TraceBed.start();
  await installCrds(bed.api, [WIDGET]);
});
afterAll(() => bed?.stop());

describe('a trace', () => {
  test.concurrent(
    'finds a fresh release in sync with one render, and records every lookup, found or not',
    async () => {
      const app = await bed.install(
        `${INPUT}${OUTPUT}
      {{- $_ := lookup "v1" "Secret" .Release.Namespace "nothing" }}
      {{- $_ := lookup "storage.k8s.io/v1" "StorageClass" "" "" }}
      {{- $_ := lookup "v1" "Namespace" "ignored" "default" }}`,
        { input: { value: 'one' } },
      );
      const traced = await app.trace();
      expect(traced.summary).toEqual([]);
      expect(traced.renders).toBe(1);
      expect(traced.lookups.map(({ query, objects }) => [query, objects.length])).toEqual([
        [{ apiGroup: '', kind: 'ConfigMap', namespace: app.namespace, name: 'input' }, 1],
        [{ apiGroup: '', kind: 'Namespace', name: 'default' }, 1],
        [{ apiGroup: '', kind: 'Secret', namespace: app.namespace, name: 'nothing' }, 0],
        [{ apiGroup: 'storage.k8s.io', kind: 'StorageClass' }, 0],
      ]);
    },
  );

  test.concurrent(
    'tells what a force would add, change, restore and remove, and the force brings it in sync',
    async () => {
      const app = await bed.install(
        `${INPUT}${OUTPUT}${configMap('plain')}
      {{- if eq $input.value "one" }}${configMap('old')}{{ else }}${configMap('new')}{{ end }}`,
        { input: { value: 'one' } },
      );
      await app.setInput({ value: 'two' });
      await bed.api.delete(app.ref(CONFIG_MAP, 'plain'));
      expect((await app.trace()).summary).toEqual([
        'Add ConfigMap/new',
        'Change ConfigMap/output data.value',
        'Remove ConfigMap/old',
        'Restore ConfigMap/plain',
      ]);
      await app.force();
      expect((await app.trace()).summary).toEqual([]);
    },
  );

  test.concurrent('shows every render the same cluster, however it changes meanwhile', async () => {
    const app = await bed.install(INPUT + OUTPUT, { input: { value: '0' } });
    await app.setInput({ value: '1' });
    let writes = 1;
    const traced = await app.trace({ onRender: () => void app.setInput({ value: String(++writes) }) });
    expect(traced.summary).toEqual(['Change ConfigMap/output data.value']);
    expect(traced.lookups[0]?.objects).toMatchObject([{ data: { value: '1' } }]);
  });

  test.concurrent(
    'renders subcharts, with the stored values and under the name and namespaces of the status',
    async () => {
      await bed.api.ensureNamespace('elsewhere');
      const app = await bed.install('', {
        files: {
          'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0',
          'charts/sub/values.yaml': 'dropped: default',
          'charts/sub/templates/sub.yaml':
            INPUT + configMap('{{ .Release.Name }}', { values: 'toJson .Values', value: '$input.value' }),
        },
        values: { sub: { large: 1_000_000, word: 'yes', list: [1.5, '0644'] } },
        spec: { targetNamespace: 'elsewhere', storageNamespace: 'elsewhere' },
      });
      expect((await app.trace()).summary).toEqual([]);
      await bed.api.apply(object(CONFIG_MAP, 'elsewhere/input', { data: { value: 'one' } }));
      expect((await app.trace()).summary).toEqual(['Change ConfigMap/elsewhere-app data.value']);
    },
  );
});

describe('a chart whose renders differ for no reason', () => {
  const traps: [string, string, Json?][] = [
    [
      'a random password',
      secret('random', {
        password: 'randAlphaNum 16',
        bytes: 'randBytes 12 | b64dec | b64enc',
        id: 'uuidv4',
      }),
    ],
    [
      'a generated certificate',
      `{{- $ca := genCA "ca" 1 }}${secret('tls', { crt: '$ca.Cert', both: 'print $ca.Cert $ca.Key | b64enc' })}`,
    ],
    [
      'the time, to the second',
      configMap('time', {
        now: 'now',
        utc: 'dateInZone "2006-01-02T15:04:05Z" now "UTC"',
        epoch: 'now | unixEpoch',
      }),
    ],
    [
      'every other function that varies, also in a value, and after }} in a string',
      secret('random-more', {
        json: 'printf "{\\"a\\":{\\"b\\":\\"%s\\"}}" (randAlphaNum 16)',
        words:
          'list (randAlpha 70) (randNumeric 9) (randInt 1 999999) (shuffle "abcdefghijklmnop") | join " "',
        ascii: 'randAscii 20',
        hashed: 'list (htpasswd "me" "x") (bcrypt "x") (encryptAES "key" "x") | join " "',
        key: 'genPrivateKey "ecdsa"',
        templated: 'tpl .Values.templated .',
        untemplated: '.Values.templated',
      }),
      { values: { templated: '{{ randAlpha 9 | quote }}' } },
    ],
    [
      'the order of a map, by keys, values or toYaml',
      `{{- $map := .Values.hashes }}${configMap('order', {
        keys: 'keys $map | join ","',
        values: 'values $map | join ","',
        yaml: 'toYaml $map',
        checksum: 'toYaml $map | sha256sum',
        date: 'date "2006-01-02 15:04:05.000" .Release.Time',
      })}`,
      {
        values: {
          hashes: Object.fromEntries(
            ['7f10a2', '7f117c', '7f1b00', '7f2000', '7f9', '7f1a'].map((key, at) => [key, at]),
          ),
        },
      },
    ],
    [
      'a Job that is named after a token that it generated',
      `{{- define "token" }}{{ dig "data" "token" (randAlphaNum 9 | b64enc) (lookup "v1" "Secret" .Release.Namespace "token") }}{{ end }}
      ${document('v1/Secret', 'token', 'data: {token: {{ include "token" . }} }')}${job('join-{{ include "token" . | sha256sum | trunc 6 }}')}`,
    ],
    ['a randomly named object', configMap('run-{{ randAlpha 8 | lower }}', { same: '1' })],
    ['a random key', configMap('keys', { 'k{{ randAlpha 8 }}': '1' })],
    ['its revision and mode', configMap('rev-{{ .Release.Revision }}', { install: '.Release.IsInstall' })],
    [
      'a hook that follows the input',
      configMap('hook', { value: '$input.value' }, 'annotations: {helm.sh/hook: post-upgrade}'),
    ],
    [
      'the digest of a password that it generated at its install',
      configMap('pod', { checksum: 'include "password" . | sha256sum' }) + '{{ include "password" . }}',
      { files: { 'templates/_password.tpl': `{{ define "password" }}${KEPT_PASSWORD}{{ end }}` } },
    ],
    [
      'stringData at first, and then the data that it finds',
      `{{- with lookup "v1" "Secret" .Release.Namespace "own" }}${document('v1/Secret', 'own', 'data: {{ toJson .data }}')}
      {{- else }}${secret('own', { password: 'randAlphaNum 16' })}{{ end }}`,
    ],
    [
      'an object that it keeps, and renders only once',
      `{{- if not (lookup "v1" "Secret" .Release.Namespace "once") }}${secret('once', { password: 'randAlphaNum 16' }, KEEP)}{{ end }}`,
    ],
    [
      'what kustomize rewrites: octal numbers, dates, anchors, Lists and last newlines',
      document(
        'example.com/v1/Widget',
        'odd',
        'spec:\n  mode: 0644\n  day: 2020-01-02\n  word: yes\n  a: &x {b: 1}\n  c: *x\n  text: |\n    last\n',
      ) +
        '---\n{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}]}',
    ],
    [
      'post-renderers and common metadata',
      configMap('patched', { a: '1' }) +
        configMap('test', {}, 'annotations: {helm.sh/hook: test}') +
        job('image'),
      {
        spec: {
          commonMetadata: { labels: { team: 'a' }, annotations: { note: 'b' } },
          postRenderers: [
            {
              kustomize: {
                patches: [{ target: { name: 'patched' }, patch: '- {op: add, path: /data/b, value: "2"}' }],
              },
            },
            {
              kustomize: {
                patches: [
                  { target: { name: 'patched' }, patch: '- {op: move, from: /data/b, path: /data/c}' },
                ],
                images: [{ name: 'none', newTag: 'v2' }],
              },
            },
          ],
        },
      },
    ],
  ];

  test.concurrent.each(traps)('is in sync with %s', async (...[, template, options]) => {
    const app = await bed.install(`${INPUT}\n---\n${template}`, { ...options, input: { value: 'one' } });
    await app.setInput({ value: 'two' });
    expect((await app.trace()).summary).toEqual([]);
  });

  test.concurrent(
    'still shows a real change among all of those, and holds it only for what it would generate again or delete',
    async () => {
      const templates = traps.map(([, template]) => `\n---\n${template}`).join('');
      const options = traps.reduce((all, [, , more = {}]) => mergeValues(all, more), {
        input: { value: 'one' },
      } as Json);
      const app = await bed.install(INPUT + OUTPUT + templates, options);
      await app.setInput({ value: 'two' });
      const traced = await app.trace();
      expect(traced.summary).toEqual(['Change ConfigMap/output data.value']);
      expect(
        traced.plan.holds
          .map(({ code, object }: Json) => `${code} ${object.name.replace(/^(run|join)-.*/, '$1')}`)
          .sort(),
      ).toEqual([
        ...['keys', 'random', 'random-more', 'run', 'tls'].map((name) => `Regenerate ${name}`),
        // These get a new name, and no Job finishes here.
        ...['join', 'rev-1', 'run'].map((name) => `Remove ${name}`),
      ]);
      expect(traced.under({ allow: ['Add', 'Change', 'Restore', 'Regenerate', 'Remove'] })).toMatchObject({
        state: 'unsatisfied',
        hold: undefined,
      });
    },
  );

  test.concurrent('is in sync although it holds the date of an earlier day', async () => {
    const app = await bed.install(configMap('date', { day: 'now | date "2006-01-02"' }));
    await app.editStoredManifest((manifest) => manifest.replace(/\d{4}-\d\d-\d\d/, '2020-02-29'));
    expect((await app.trace()).summary).toEqual([]);
  });

  test.concurrent(
    "is in sync although Flux gave it integers, which stay off helm's command line",
    async () => {
      const sizes = { set: '.Values.a', file: '.Values.b' };
      const app = await bed.install(INPUT + configMap('sizes', sizes), {
        values: {
          a: { 'x.y': 1_000_000, list: [2_000_000, 'word', null, []] },
          b: 3_000_000,
          global: { c: 2_000_000 },
        },
        files: {
          'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0\n',
          'charts/sub/templates/sub.yaml': configMap('sub', { global: '.Values.global.c' }),
        },
      });
      // Written as helm-controller leaves it, since the stand-in cannot set a list at a targetPath.
      await bed.flux.detach(app.release);
      const valuesFrom = ['a.x\\.y', 'a.list', 'global.c'].map((targetPath) => ({
        kind: 'Secret',
        name: 'values',
        targetPath,
      }));
      const { metadata } = await bed.api.patch(app.release, { spec: { valuesFrom } });
      await bed.api.patchStatus(app.release, { observedGeneration: metadata.generation });
      await app.editStoredManifest((manifest) =>
        manifest.replace(/([12])e\+06/g, (_, digit) => `${digit}000000`),
      );
      // Any process can read a command line, so this helm notes its own.
      const bin = tempDir('bin');
      const helm = (await output('sh', ['-c', 'command -v helm'])).trim();
      writeFileSync(join(bin, 'helm'), `#!/bin/sh\necho "$@" >>${bin}/args\nexec ${helm} "$@"`, {
        mode: 0o755,
      });
      const env = { PATH: `${bin}:${process.env.PATH}`, KUBECONFIG: bed.cluster.kubeconfig };
      expect(await rendergate(['trace', app.id], { env })).toMatchObject({ code: 0 });
      expect(readFileSync(join(bin, 'args'), 'utf8')).not.toContain('000000');
    },
  );

  test.concurrent(
    'shows a change on the same line as a random value, and in a digest that is not random',
    async () => {
      const url = 'printf "user=me\\nurl=db://me:%s@%s/main" (randAlphaNum 12) $input.value';
      const app = await bed.install(
        INPUT + secret('config', { url }) + configMap('pod', { checksum: '$input.value | sha256sum' }),
        { input: { value: 'one' } },
      );
      await app.setInput({ value: 'two' });
      expect((await app.trace()).summary).toEqual([
        'Change ConfigMap/pod data.checksum',
        'Change Secret/config data.url',
      ]);
    },
  );
});

describe('a force is held when it would', () => {
  const hold = (code: string, message: RegExp) => ({
    state: 'unsatisfied',
    hold: { code, message: expect.stringMatching(message) },
  });

  test.concurrent('fail to render', async () => {
    const app = await bed.install(
      `${INPUT}${OUTPUT}{{ if .Release.IsUpgrade }}{{ fail $input.value }}{{ end }}`,
    );
    await app.setInput({ value: 'hunter2' });
    const { verdict } = await app.trace();
    expect(verdict).toMatchObject(
      hold(
        'UpgradeDoesNotRender',
        /upgrade would fail: the chart calls fail or required \(templates\/all.yaml:\d+\)/,
      ),
    );
    expect(JSON.stringify(verdict)).not.toContain('hunter2');
  });

  test.concurrent('add a kind that is not served, which by itself is only shown', async () => {
    const app = await bed.install(
      `${INPUT}${OUTPUT}{{ if $input.more }}${document('example.com/v2/Widget', 'w')}{{ end }}`,
    );
    await app.setInput({ more: 'yes' });
    expect((await app.trace()).verdict).toEqual({
      state: 'satisfied',
      unserved: [{ apiGroup: 'example.com', kind: 'Widget' }],
    });
    await app.setInput({ more: 'yes', value: 'one' });
    expect((await app.trace()).verdict).toMatchObject(
      hold('KindNotServed', /does not serve Widget.example.com/),
    );
  });
});
