export const OUTCOMES = ['repaired', 'futile', 'failed', 'swallowed', 'unanswered'] as const;
export type Outcome = (typeof OUTCOMES)[number];
