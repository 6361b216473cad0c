export const OUTCOMES = ['repaired', 'futile', 'failed', 'swallowed', 'unanswered'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export type { GateStatus } from '../../report/model.js';
