// PORT=3000 npx tsx examples/express.ts
import express from 'express'
import { toNodeHandler } from 'ferrule/server'
import { server } from './notes.ts'

const port = Number(process.env.PORT ?? 3000)
const app = express()
// Ferrule reads the body itself, or takes the one that a parser has left.
app.use(express.json())
app.use('/mcp', toNodeHandler(server))
app.listen(port, '127.0.0.1', () => console.log(`Serving http://127.0.0.1:${port}/mcp`))
