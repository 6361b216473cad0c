import { availableParallelism } from 'node:os';
import { delimiter, join } from 'node:path';
import { env } from 'node:process';

// Some tests run the tracer in their own process, so it must find the tools without make.
env.PATH = [join(import.meta.dirname, '.tools/bin'), env.PATH].join(delimiter);
// Test files run side by side, so a Go program's spare threads would only spin.
env.GOMAXPROCS ??= '1';
// A quarter of the API server's processor time goes to collecting garbage. This trades memory for it.
env.GOGC ??= '300';

export default {
  testMatch: ['<rootDir>/tests/**/*.test.ts'],
  transform: {
    '\\.ts$': [
      '@swc/jest',
      {
        jsc: {
          target: 'es2022',
          parser: { syntax: 'typescript' },
          experimental: { keepImportAttributes: true },
        },
      },
    ],
  },
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  modulePathIgnorePatterns: ['<rootDir>/.tools/'],
  setupFilesAfterEnv: ['<rootDir>/tests/support/crash-check.ts'],
  reporters: ['default', '<rootDir>/tests/support/totals-reporter.js'],
  testSequencer: '<rootDir>/tests/support/sequencer.js',
  // An API test file waits for half of its time, so a core can take two. Each needs about 1 GiB.
  maxWorkers: Math.min(6, 2 * availableParallelism()),
  // More tests at once would only wait for the cores, and run into rendergate's own deadlines.
  maxConcurrency: 3,
  testTimeout: 120_000,
  // A worker takes longer than the default half second to free its heap, and jest would call that a leak.
  workerGracefulExitTimeout: 10_000,
};
