import { expect } from '@jest/globals';
import { TestScheduler, type RunHelpers } from 'rxjs/testing';

/** Runs a marble test, in which one frame is a millisecond. */
export function marbles(body: (helpers: RunHelpers & { scheduler: TestScheduler }) => void): () => void {
  return () => {
    const scheduler = new TestScheduler((actual, expected) => expect(actual).toEqual(expected));
    scheduler.run((helpers) => body({ ...helpers, scheduler }));
  };
}
