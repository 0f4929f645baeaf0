// PORT=3000 npx tsx examples/http-server.ts
import { serveHttp } from 'ferrule/server'
import { server } from './notes.ts'

const http = await serveHttp(server, { port: Number(process.env.PORT ?? 3000) })
console.log(`Serving ${http.url}`)
process.once('SIGTERM', () => http.close())
