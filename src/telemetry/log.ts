import { createLogger, format, transports, type Logger } from 'winston';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export const LOG_ENCODINGS = ['json', 'console'] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

/** Fields are plain values. An error or an object could carry a token or a Secret into the log. */
export type Log = (
  level: LogLevel,
  msg: string,
  fields?: Readonly<Record<string, string | number | undefined>>,
) => void;

export function createLog(threshold: LogLevel, encoding: (typeof LOG_ENCODINGS)[number]): Log {
  const logger: Logger = createLogger({
    level: threshold,
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- winston types its transports as interfaces
    transports: new transports.Stream({ stream: process.stderr }),
    format: format.printf(({ level, message, ...fields }) => {
      const ts = new Date().toISOString();
      if (encoding === 'json') return JSON.stringify({ level, ts, msg: message, ...fields });
      const pairs = Object.entries(fields).flatMap(([name, value]) =>
        value === undefined ? [] : `${name}=${JSON.stringify(value)}`,
      );
      return [ts, level.padEnd(5), String(message), ...pairs].join(' ');
    }),
  });
  return (level, message, fields) => {
    if (logger.isLevelEnabled(level)) logger.log({ ...fields, level, message });
  };
}

/** Logs a bug by its class and place. Its message is left out, as it may quote data. */
export function logBug(log: Log, error: unknown): void {
  const frames =
    error instanceof Error ? error.stack?.replace(error.message, '').match(/^ +at .*$/gm) : undefined;
  log('error', 'unexpected error; please report it', {
    error: error instanceof Error ? error.constructor.name : typeof error,
    stack: frames?.map((frame) => frame.trim()).join(' < '),
  });
}
