// Preloaded into a server under load: it answers any message with the process's memory after a collection.
process.on('message', () => {
  globalThis.gc()
  process.send(process.memoryUsage())
})
