// PORT=3000 deno run --allow-net --allow-env deno.ts, in a project that has installed Ferrule.
import { toFetchHandler } from 'ferrule/server'
import { server } from './notes.ts'

declare const Deno: { serve(options: { hostname: string; port: number }, handler: (request: Request) => unknown): void }

Deno.serve({ hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) }, toFetchHandler(server))
