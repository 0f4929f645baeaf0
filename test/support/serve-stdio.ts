// Serves over stdio the McpServer that a module's default export makes.
import { pathToFileURL } from 'node:url'
import { serveStdio } from 'ferrule/server'
import { ROOT } from './processes.ts'

const [module, options = '{}'] = process.argv.slice(2)
const { default: makeServer } = await import(pathToFileURL(`${ROOT}/${module}`).href)
await serveStdio(makeServer(JSON.parse(options)))
