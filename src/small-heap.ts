import { setFlagsFromString } from 'node:v8';

// V8 sizes its heap for throughput, which would nearly double the memory of a process that is idle nearly always.
// These two take effect at run time, so they hold however the executable is started.
setFlagsFromString('--semi-space-growth-factor=1');
setFlagsFromString('--heap-growing-percent=10');
