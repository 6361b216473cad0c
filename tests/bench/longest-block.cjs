// Preloaded into the executable. Its own metric samples the event loop every 100 ms, and so can be that much too high.
/* global process */
const delays = process.getBuiltinModule('node:perf_hooks').monitorEventLoopDelay({ resolution: 1 });
delays.enable();
process.on('SIGUSR2', () => {
  process.stdout.write(`${delays.max / 1e6}\n`);
  delays.reset();
});
