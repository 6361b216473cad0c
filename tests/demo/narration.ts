let acts = 0;

export function act(title: string): void {
  const heading = `${++acts}. ${title}`;
  console.log(`\n${process.stdout.isTTY ? `\x1b[1m${heading}\x1b[0m` : heading}`);
}

export function say(line: string): void {
  console.log(line && `   ${line}`);
}

/** The time between two readings of `performance.now()`. */
export function elapsed(from: number, to = performance.now()): string {
  return `${Math.round(to - from)} ms`;
}
