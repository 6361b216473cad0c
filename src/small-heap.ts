import { setFlagsFromString } from 'node:v8';

// V8's defaults are for throughput, and would nearly double the memory of a controller that mostly waits for I/O.
// These take effect at run time, so they hold however the executable is started. The other commands are better off fast.
if (process.argv[2] === 'run') {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=10');
  setFlagsFromString('--no-opt');
  // A second optimizing compiler, which later versions of Node have on.
  setFlagsFromString('--no-maglev');
}
