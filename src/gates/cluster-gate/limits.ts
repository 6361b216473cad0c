/** The limits of docs/cluster-gate.md. The CRD repeats those that a schema can state. */
export const LIMITS = {
  expressionLength: 4096,
  givenEntries: 32,
  expectEntries: 128,
  keysPerEntry: 32,
  allowWords: 32,
  dataKinds: 64,
  windows: 32,
  windowFieldLength: 256,
  selectorTerms: 16,
  valuesPerTerm: 64,
  refsPerTarget: 1000,
  objectsPerSelector: 10_000,
  /** Milliseconds of processor time that every evaluation may take. */
  grantedTime: 2,
  /** Milliseconds that one may take while its gate has overtime left. */
  longestTime: 100,
  /** A gate's overtime: how many milliseconds it can save up, and how many it earns per millisecond. */
  overtime: 500,
  overtimeRate: 0.05,
  /** Milliseconds for testing all the objects of one target against `where`. */
  whereTime: 500,
  fileBytes: 1024 * 1024,
} as const;
