import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { LIMITS, MIB } from '../domain/trace/limits.js';

/** What the controller itself is left with. */
const OWN_BYTES = 256 * MIB;
/** A chart that runs into its deadline then leaves a way past it. */
const FEWEST_BY_CORES = 2;
/** The event loop could feed no more. */
const MOST = 8;

export interface Resources {
  readonly cores: number;
  readonly memoryBytes?: number;
}

/** How many runs of helm the container can take at once. */
export function tracesAtOnce({ cores, memoryBytes }: Resources): number {
  const fit = memoryBytes ? Math.floor((memoryBytes - OWN_BYTES) / LIMITS.memoryBytes) : MOST;
  return Math.max(Math.min(Math.max(Math.ceil(cores), FEWEST_BY_CORES), fit, MOST), 1);
}

/** Node 20 counts the cores that it may run on, and knows nothing of a CPU limit. */
export function containerResources(): Resources {
  const [quota, period] = (
    cgroup('cpu.max') ?? `${cgroup('cpu/cpu.cfs_quota_us') ?? ''} ${cgroup('cpu/cpu.cfs_period_us') ?? ''}`
  ).split(' ');
  const limit = Number(quota) / Number(period);
  return {
    cores: Math.min(availableParallelism(), limit > 0 ? limit : Infinity),
    memoryBytes: process.constrainedMemory(),
  };
}

function cgroup(file: string): string | undefined {
  try {
    return readFileSync(`/sys/fs/cgroup/${file}`, 'utf8').trim();
  } catch {
    return undefined;
  }
}
