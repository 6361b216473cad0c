import { expect, test } from '@jest/globals';
import { Vocabulary } from '../../../../src/tracer/load/vocabulary.js';

function ofChart(template: string, values = '', releaseValues = {}) {
  const chart = new Vocabulary();
  chart.addTemplate(template);
  chart.addValues(values);
  const release = new Vocabulary(chart);
  release.add(JSON.stringify(releaseValues));
  return { chart, release };
}

test.each([
  [false, '{{ .Values.a }} nslookup', '# lookup', {}],
  [false, 'A page on lookup.', '', {}],
  [true, '{{ print "}}" (lookup "v1" "A" "" "") }}', '', {}],
  [true, '{{ .Capabilities.KubeVersion }}', '', {}],
  [true, '', 'script: |\n  # {{ lookup "v1" "A" "" "" }}', {}],
  [true, '', '', { a: '{{\nlookup "v1" "A" "" "" }}' }],
])('it is %s that %j, with %j and %j, reads the cluster', (expected, template, values, releaseValues) => {
  expect(ofChart(template, values, releaseValues).release.readsCluster).toBe(expected);
});

test.each([
  ['.Capabilities.KubeVersion.Minor', ['Kubernetes']],
  ['$.Capabilities.APIVersions.Has "a.io/v1/A" }}{{ .Capabilities.APIVersions.Has `v1/Pod`', ['a.io', '']],
  ['.Capabilities.APIVersions.Has .Values.api', undefined],
  ['.Capabilities.APIVersions.Has (printf "%s/v1" "a")', undefined],
  ['range .Capabilities.APIVersions', undefined],
  ['toYaml .Capabilities', undefined],
])('{{ %s }} asks for the groups %j', (action, groups) => {
  expect(ofChart(`{{ ${action} }}`).release.apiGroups).toEqual(groups && new Set(groups));
});

test("a release's values add nothing to the chart's own", () => {
  const { chart, release } = ofChart('{{ .a }}', '', { b: '{{ .Capabilities.APIVersions.Has "b.io/v1" }}' });
  expect([release.names('a'), release.names('b'), release.apiGroups]).toEqual([
    true,
    true,
    new Set(['b.io']),
  ]);
  expect([chart.names('b'), chart.readsCluster, chart.apiGroups]).toEqual([false, false, new Set()]);
});
