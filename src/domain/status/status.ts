export const OUTCOMES = ['repaired', 'futile', 'failed', 'swallowed', 'unanswered', 'withdrawn'] as const;
export type Outcome = (typeof OUTCOMES)[number];
