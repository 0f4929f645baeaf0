// Starts a process tree, then meets its end in the way that its argument names.
import { spawnTree } from '../../src/system/process.ts'
import { FAMILY } from './support.ts'

const mode = process.argv[2]
if (mode === 'handles') process.once('SIGINT', () => console.log('handled'))
if (mode === 'defers') {
  // As libraries do that clean up only if nobody else listens.
  process.on('SIGINT', function cleanUp() {
    if (process.listenerCount('SIGINT') > 1) return
    process.off('SIGINT', cleanUp)
    process.kill(process.pid, 'SIGINT')
  })
}
spawnTree(process.execPath, ['-e', FAMILY], { stdio: ['ignore', 'inherit', 'ignore'] })
process.stdin.on('data', () => process.exit(0))
