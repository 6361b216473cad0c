import { afterEach, expect, jest, test } from '@jest/globals';
import { Recorder } from '../../../../src/app/records/recorder.js';
import { RecordStore } from '../../../../src/app/records/store.js';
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
    jest.spyOn(RecordStore.prototype, 'follow').mockReturnValue(NEVER);
    jest.spyOn(RecordStore.prototype, 'isCurrent').mockReturnValue(true);
    const write = jest.spyOn(RecordWriter.prototype, 'write').mockResolvedValue();
    const recorder = new Recorder({ api: { timings: { untracedGraceMs: 1e9 } } }, {}, () => undefined);
    const ports = {
      tickMs: 1e9,
      apiChanges: { of: () => NEVER },
      isLeading: () => true,
      worker: { memoryOf: () => undefined },
      fluxWarning: () => undefined,
    };
    const running = recorder.run(ports).subscribe();
    const machine = new Machine();
    const recordedAfter = async (ms: number) => {
      await jest.advanceTimersByTimeAsync(ms);
      return write.mock.lastCall[1].verdict.reason;
    };
    for (const each of [verdict, TRACING]) recorder.stepped(machine.report(each, TRACED).last, machine.store);
    expect([await recordedAfter(2000), await recordedAfter(5000)]).toEqual([short, long]);
    running.unsubscribe();
  },
);
