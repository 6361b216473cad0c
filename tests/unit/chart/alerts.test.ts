import { expect, test } from '@jest/globals';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHART } from '../../support/chart.js';
import { run, tempDir } from '../../support/processes.js';

const TARGET = 'gate="g", namespace="apps", name="web"';
const missing = (reason: string, pod = 'a') =>
  `rendergate_missing_objects{job="rendergate", pod="${pod}", ${TARGET}, reason="${reason}"}`;
const unknownTargets = (pod = 'a') =>
  `rendergate_targets_by_standing{job="rendergate", pod="${pod}", gate="g", standing="unknown"}`;
const unsatisfied = (reason: string, pod = 'a') =>
  `rendergate_unsatisfied_targets{job="rendergate", pod="${pod}", gate="g", reason="${reason}"}`;
const LEFT_FAILING = `rendergate_left_failing{job="rendergate", ${TARGET}}`;
const leader = (pod: string) => `rendergate_leader{job="rendergate", pod="${pod}"}`;

/** A series that has the value in these spans of minutes, each with its start and without its end. */
function during(value: number, ...spans: [number, number][]): string {
  const has = (minute: number) => spans.some(([start, end]) => start <= minute && minute < end);
  return Array.from({ length: 61 }, (_, at) => (has(at) ? value : has(at - 1) ? 'stale' : '_')).join(' ');
}

interface Scenario {
  name: string;
  alert: string;
  labels?: string;
  severity?: string;
  /** Minutes between samples, and between evaluations. */
  step?: number;
  series: Record<string, string>;
  /** Minutes. */
  quiet: number[];
  firing: number[];
}

const remoteFault = (reason: string) =>
  `rendergate_spoke_unknown_targets{job="rendergate", spoke="apps/kubeconfig", reason="${reason}"}`;

const paused = (end: string) =>
  `rendergate_paused_targets{job="rendergate", object="Namespace/apps", end="${end}"}`;
const DAY = 24 * 60;

const scenarios: Scenario[] = [
  ...['DriftDetectionWarns', 'WorkloadUnready'].map((reason) => ({
    name: `fires for a release that stays stale with ${reason}`,
    alert: 'RendergateObjectsMissing',
    labels: TARGET,
    series: { [missing(reason)]: during(1, [0, 60]) },
    quiet: [14],
    firing: [15],
  })),
  {
    name: 'fires at once, and for half an hour',
    alert: 'RendergatePlanMismatch',
    labels: 'gate="g"',
    series: { 'rendergate_plan_mismatches_total{job="rendergate", gate="g"}': '0x4 1x55' },
    quiet: [4, 36],
    firing: [5, 30],
  },
  {
    name: 'fires at once, and ends when the value is corrected',
    alert: 'RendergatePauseInvalid',
    labels: 'object="Namespace/apps"',
    series: { [paused('invalid')]: during(3, [2, 10]), [paused('none')]: during(3, [10, 60]) },
    quiet: [1, 13],
    firing: [2, 9],
  },
  {
    name: 'fires quietly after three days, through a failover',
    alert: 'RendergatePausedForDays',
    labels: 'object="Namespace/apps"',
    severity: 'info',
    step: 20,
    series: { [paused('none')]: '3x72 stale 3x150' },
    quiet: [3 * DAY - 20],
    firing: [3 * DAY],
  },
  {
    name: 'ignores a pause with an end',
    alert: 'RendergatePausedForDays',
    step: 60,
    series: { [paused('set')]: '3x80' },
    quiet: [3 * DAY + 60],
    firing: [],
  },
  {
    name: 'fires once for a remote cluster, whatever the reasons',
    alert: 'RendergateSpokeUnavailable',
    labels: 'spoke="apps/kubeconfig"',
    series: {
      [remoteFault('SpokeUnavailable')]: during(18, [0, 6]),
      [remoteFault('InvalidKubeconfig')]: during(18, [7, 20]),
    },
    quiet: [14, 23],
    firing: [15, 19],
  },
  {
    name: "leaves a remote cluster's fault to its own alert",
    alert: 'RendergateCannotEvaluate',
    series: {
      [missing('SpokeUnavailable')]: during(0, [0, 60]),
      [missing('InvalidKubeconfig')]: during(0, [0, 60]),
    },
    quiet: [30],
    firing: [],
  },
  {
    name: 'fires after 15 minutes whatever the reasons, and ends with the repair',
    alert: 'RendergateObjectsMissing',
    labels: TARGET,
    series: {
      [missing('InputMissing')]: during(2, [0, 6]),
      [missing('BackingOff')]: during(2, [6, 20]),
      [unknownTargets()]: during(0, [0, 60]),
    },
    quiet: [14, 20],
    firing: [15, 19],
  },
  {
    name: 'keeps counting through a failover',
    alert: 'RendergateObjectsMissing',
    labels: TARGET,
    series: {
      [missing('Suspended', 'a')]: during(1, [0, 10]),
      [unknownTargets('a')]: during(0, [0, 10]),
      [missing('Suspended', 'b')]: during(1, [11, 60]),
      [unknownTargets('b')]: during(0, [11, 60]),
    },
    quiet: [14],
    firing: [15],
  },
  {
    name: 'ignores a target that waits with nothing missing',
    alert: 'RendergateObjectsMissing',
    series: { [missing('WhenFalse')]: during(0, [0, 60]) },
    quiet: [30],
    firing: [],
  },
  {
    name: 'fires after 15 minutes without a verdict',
    alert: 'RendergateCannotEvaluate',
    labels: TARGET,
    series: { [missing('ApiError')]: during(0, [0, 5]), [missing('Forbidden')]: during(0, [5, 20]) },
    quiet: [14, 20],
    firing: [15],
  },
  {
    name: 'ignores a warm-up, and a wait for an input',
    alert: 'RendergateCannotEvaluate',
    series: { [missing('Tracing')]: during(0, [0, 10]), [missing('InputMissing')]: during(0, [10, 60]) },
    quiet: [9, 15, 40],
    firing: [],
  },
  {
    name: 'leaves a forbidden patch to RendergateObjectsMissing',
    alert: 'RendergateCannotEvaluate',
    series: { [missing('Forbidden')]: during(1, [0, 60]) },
    quiet: [20],
    firing: [],
  },
  {
    name: 'fires after 15 minutes',
    alert: 'RendergateGateBroken',
    labels: 'gate="g"',
    series: {
      'rendergate_gate_problems{job="rendergate", gate="g", reason="InvalidGate"}': during(1, [0, 20]),
    },
    quiet: [14, 20],
    firing: [15],
  },
  {
    name: 'holds through each retry, and ends with the repair',
    alert: 'RendergateForcesFruitless',
    labels: TARGET,
    series: {
      [missing('BackingOff')]: during(1, [0, 5], [7, 17], [19, 30]),
      [missing('Forcing')]: during(1, [5, 7], [17, 19]),
    },
    quiet: [9, 30],
    firing: [10, 18, 29],
  },
  {
    name: 'ignores one fruitless force',
    alert: 'RendergateForcesFruitless',
    series: { [missing('BackingOff')]: during(1, [0, 5]), [missing('Forcing')]: during(1, [5, 12]) },
    quiet: [10, 11],
    firing: [],
  },
  {
    name: 'fires at the first throttled force, and holds across the repairs',
    alert: 'RendergateFlapping',
    labels: TARGET,
    series: { [missing('Throttled')]: during(1, [2, 5], [8, 10]) },
    quiet: [1, 25],
    firing: [2, 6, 23],
  },
  {
    name: 'ignores the waits that someone asked for, and those with an alert of their own',
    alert: 'RendergateObjectsMissing',
    series: Object.fromEntries(
      [
        'OutsideWindow',
        'InputSettling',
        'AwaitingApproval',
        'RolloutHalted',
        'Paused',
        'AwaitingDependency',
        'AwaitingWave',
      ].map((reason) => [missing(reason), during(1, [0, 60])]),
    ),
    quiet: [20, 59],
    firing: [],
  },
  {
    name: 'fires after ten minutes, and holds through a retry that takes five',
    alert: 'RendergateLeftFailing',
    labels: TARGET,
    series: { [LEFT_FAILING]: during(1, [0, 5], [10, 30]) },
    quiet: [9, 37],
    firing: [10, 29],
  },
  {
    name: 'ignores a release that Flux has rolled back',
    alert: 'RendergateLeftFailing',
    series: { [LEFT_FAILING]: during(1, [0, 2]) },
    quiet: [5, 10, 15],
    firing: [],
  },
  {
    name: 'fires at once, holds through a failover, and ends with the halt',
    alert: 'RendergateRolloutHalted',
    labels: 'gate="g"',
    series: {
      [unsatisfied('RolloutHalted', 'a')]: during(98, [2, 10]),
      [unsatisfied('RolloutHalted', 'b')]: during(98, [13, 20]),
      [unsatisfied('Queued', 'b')]: during(98, [20, 60]),
    },
    quiet: [1, 26],
    firing: [2, 12, 19],
  },
  {
    name: 'fires after half an hour, and not for a window',
    alert: 'RendergateAwaitingApproval',
    labels: 'gate="g"',
    series: {
      [unsatisfied('AwaitingApproval')]: during(1, [0, 40]),
      [unsatisfied('OutsideWindow')]: during(1, [0, 60]),
    },
    quiet: [29, 46],
    firing: [30, 39],
  },
  {
    name: 'fires after five minutes of standbys alone',
    alert: 'RendergateNoLeader',
    series: { [leader('a')]: '1x9 0x9 1x40', [leader('b')]: during(0, [0, 60]) },
    quiet: [9, 14, 20],
    firing: [15],
  },
  {
    name: "fires after five minutes of silence, whatever another installation's replicas do",
    alert: 'RendergateNoMetrics',
    series: { [leader('a')]: during(1, [0, 10], [20, 60]), 'rendergate_leader{job="other"}': '1x60' },
    quiet: [14, 20],
    firing: [15],
  },
];

test.each(scenarios)(
  '$alert $name',
  async ({ alert, labels, severity = 'warning', step = 1, series, quiet, firing }) => {
    const expr = `ALERTS{alertname="${alert}", alertstate="firing"}`;
    const sample = {
      labels: `${expr.slice(0, -1)}, job="rendergate", severity="${severity}", ${labels ?? ''}}`,
      value: 1,
    };
    const file = join(tempDir(), 'test.json');
    const unit = {
      interval: `${step}m`,
      input_series: Object.entries(series).map(([series, values]) => ({ series, values })),
      promql_expr_test: [
        ...quiet.map((minute) => ({ expr, eval_time: `${minute}m`, exp_samples: [] })),
        ...firing.map((minute) => ({ expr, eval_time: `${minute}m`, exp_samples: [sample] })),
      ],
    };
    writeFileSync(
      file,
      JSON.stringify({
        rule_files: [join(CHART, 'alerts/rules.yaml')],
        evaluation_interval: `${step}m`,
        tests: [unit],
      }),
    );
    const { code, stdout, stderr } = await run('promtool', ['test', 'rules', file]);
    expect({ code, report: code === 0 ? '' : stdout + stderr }).toEqual({ code: 0, report: '' });
  },
);
