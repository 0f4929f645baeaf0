// The floor: it parses, answers and stringifies, and checks nothing.
import * as work from './work.js'

const { transport, writes } = work.settings
const capabilities = { tools: {}, resources: {}, prompts: {} }
const tools = work.toolNames.map((name) => ({ name, description: work.description, inputSchema: work.jsonSchema() }))
const METHODS = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities, serverInfo: work.INFO }),
  'tools/list': () => ({ tools }),
  'tools/call': (params) => work.callTool(params.arguments),
  'resources/read': ({ uri }) => work.readResource(uri),
  'prompts/get': (params) => work.getPrompt(params.arguments),
}

/** The reply's text, or undefined for a notification. */
function reply(text) {
  const { id, method, params } = JSON.parse(text)
  if (id === undefined) return undefined
  if (!METHODS[method]) return JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32601, message: 'Unknown' } })
  return JSON.stringify({ jsonrpc: '2.0', id, result: METHODS[method](params) })
}

if (transport === 'stdio') {
  work.readLines(process.stdin, (lines) => {
    let joined = ''
    for (const line of lines) {
      const text = reply(line)
      if (text && writes === 'joined') joined += `${text}\n`
      else if (text) process.stdout.write(`${text}\n`)
    }
    if (joined) process.stdout.write(joined)
  })
} else if (transport === 'fetch') {
  await work.serveFetch(async (request) => {
    const text = reply(await request.text())
    return new Response(text, { status: text ? 200 : 202, headers: { 'content-type': 'application/json' } })
  })
} else {
  const { createServer } = await import('node:http')
  let stream
  createServer((request, response) => {
    if (request.method === 'GET') {
      if (transport !== 'sse') return response.writeHead(405).end()
      stream = response.writeHead(200, { 'content-type': 'text/event-stream' })
      return stream.write('event: endpoint\ndata: /message\n\n')
    }
    const chunks = []
    request.on('data', (chunk) => chunks.push(chunk))
    request.on('end', () => {
      const text = chunks.length > 0 && reply(Buffer.concat(chunks).toString())
      if (text && stream) stream.write(`event: message\ndata: ${text}\n\n`)
      if (!text || stream) return response.writeHead(202, { 'content-length': 0 }).end()
      response
        .writeHead(200, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) })
        .end(text)
    })
  }).listen(work.address)
}
