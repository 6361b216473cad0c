// Preloaded into the executable: the heap's size means something only just after a full collection.
/* global gc, process */
process.on('SIGUSR2', () => {
  gc();
  process.stdout.write('.');
});
