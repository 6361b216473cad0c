import { afterEach, expect, jest, test } from '@jest/globals';
import { Recorder } from '../../../../src/app/records/recorder.js';
import { RecordWriter } from '../../../../src/app/records/writer.js';
import { NEVER } from 'rxjs';
import { Machine, SATISFIED, stale, TRACED } from '../../domain/force/machine.js';

const TRACING = { state: 'unknown', reason: 'Tracing', message: '' };
const BUSY = { state: 'waiting', reason: 'TargetBusy', message: '', missing: [], unserved: [] };

afterEach(() => {
  jest.useRealTimers();
  jest.restoreAllMocks();
});

test.each([
  ['in sync', SATISFIED, 'Satisfied', 'Tracing'],
  ['busy', BUSY, 'TargetBusy', 'Tracing'],
  ['stale', stale(), 'ForceDue', 'ForceDue'],
])(
  'a release that was %s keeps its record through a short trace, and only a plan outlasts a long one',
  async (_, verdict, short, long) => {
    jest.useFakeTimers();
    const write = jest.spyOn(RecordWriter.prototype, 'write').mockResolvedValue();
    const machine = new Machine();
    const recorder = new Recorder({
      cluster: { api: { timings: { untracedGraceMs: 1e9 } } },
      records: { follow: () => NEVER, isCurrent: () => true },
      store: machine.store,
      tickMs: 1e9,
      apiChanges: { of: () => NEVER },
      isLeading: () => true,
      worker: { memoryOf: () => undefined },
      fluxWarning: () => undefined,
      touchGate: () => undefined,
    });
    const running = recorder.run().subscribe();
    const recordedAfter = async (ms: number) => {
      await jest.advanceTimersByTimeAsync(ms);
      return write.mock.lastCall[1].verdict.reason;
    };
    for (const each of [verdict, TRACING]) recorder.stepped(machine.report(each, TRACED).last);
    expect([await recordedAfter(2000), await recordedAfter(5000)]).toEqual([short, long]);
    running.unsubscribe();
  },
);
