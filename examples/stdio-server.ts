// npx ferrule tools -- npx tsx examples/stdio-server.ts
import { serveStdio } from 'ferrule/server'
import { server } from './notes.ts'

await serveStdio(server)
