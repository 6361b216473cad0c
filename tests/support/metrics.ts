export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

/** One scrape, in Prometheus's text format. */
export class Metrics {
  readonly samples: Sample[];

  constructor(readonly text: string) {
    this.samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(
      ([, name = '', labels = '', value]) => ({
        name,
        labels: Object.fromEntries(
          [...labels.matchAll(/(\w+)=("(?:[^"\\]|\\.)*")/g)].map(([, key, quoted = '']) => [
            key,
            JSON.parse(quoted),
          ]),
        ),
        value: Number(value),
      }),
    );
  }

  /** The series of a metric that have at least these labels. */
  series(name: string, labels: Record<string, string> = {}): Sample[] {
    return this.samples.filter(
      (sample) =>
        sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value),
    );
  }

  /** The sum of those series, or undefined if there is none. */
  value(name: string, labels?: Record<string, string>): number | undefined {
    const series = this.series(name, labels);
    return series.length === 0 ? undefined : series.reduce((sum, { value }) => sum + value, 0);
  }
}
