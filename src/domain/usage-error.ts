/** A bad flag, variable or file. Its message is one line that names it, and the process exits 2. */
export class UsageError extends Error {}
