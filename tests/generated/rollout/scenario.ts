import fc from 'fast-check';

/** How the bad value does its harm. None of these shows in a plan or a dry run. */
export type Harm = 'refused' | 'never-ready' | 'crashes';
export type Mishap = 'restart' | 'harmless edit' | 'delete the broken' | 'pin the broken';

/** Several releases of one chart get a bad input, and then a good one. */
export interface Scenario {
  size: number;
  /** Each namespace has its own copy of the input, as with reflector. */
  hasCopies: boolean;
  harm: Harm;
  fluxWaits: boolean;
  rollsBack: boolean;
  /** A good change goes everywhere first, so that every ledger has a success. */
  hasHistory: boolean;
  /** These happen once the first release has the bad input, and those once the rollout has halted. */
  early: Mishap[];
  late: Mishap[];
}

const SCENARIOS = fc.record<Scenario>(
  {
    size: fc.integer({ min: 3, max: 5 }),
    hasCopies: fc.boolean(),
    harm: fc.constantFrom('refused', 'never-ready', 'crashes'),
    fluxWaits: fc.boolean(),
    rollsBack: fc.boolean(),
    hasHistory: fc.boolean(),
    early: fc.array(fc.constantFrom('restart', 'harmless edit'), { maxLength: 2 }),
    late: fc.shuffledSubarray(['restart', 'harmless edit', 'delete the broken', 'pin the broken']),
  },
  { noNullPrototype: true },
);

export function generate(seed: number): Scenario {
  return fc.sample(fc.noBias(SCENARIOS), { seed, numRuns: 1 })[0]!;
}
