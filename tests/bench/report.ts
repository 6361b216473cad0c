/** A line of the results. One without a target is there for comparison. */
export interface Row {
  measure: string;
  figure: string;
  target?: string;
  met?: boolean;
}

export function table(rows: readonly Row[]): string {
  const result = (met?: boolean) => (met === undefined ? '' : met ? 'met' : '**missed**');
  const lines = [
    ['Measure', 'Target', 'Figure', 'Result'],
    ...rows.map(({ measure, target = '', figure, met }) => [measure, target, figure, result(met)]),
  ];
  const widths = lines[0]!.map((_, column) => Math.max(...lines.map((line) => line[column]!.length)));
  const rule = widths.map((width) => '-'.repeat(width));
  return lines
    .toSpliced(1, 0, rule)
    .map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column]!)).join(' | ')} |`)
    .join('\n');
}

/** By nearest rank. */
export function percentile(samples: readonly number[], percent: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil((percent / 100) * samples.length) - 1]!;
}

export const median = (samples: readonly number[]) => percentile(samples, 50);

export const number = (value: number, digits = 0) =>
  value.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const duration = (ms: number) => (ms < 1000 ? `${number(ms, 1)} ms` : `${number(ms / 1000, 1)} s`);
export const mib = (value: number) => `${number(value, 1)} MiB`;
export const spread = (samples: readonly number[]) =>
  `p50 ${duration(median(samples))}, p99 ${duration(percentile(samples, 99))}`;
