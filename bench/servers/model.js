// A scripted Chat Completions endpoint. It calls the tool `steps` times, then answers with `tokens` chunks.
import { createServer } from 'node:http'
import { address, settings } from './work.js'

function chunk(delta, finish_reason = null) {
  const choices = [{ index: 0, delta, finish_reason }]
  return `data: ${JSON.stringify({ id: 'reply', object: 'chat.completion.chunk', created: 1, model: 'bench', choices })}\n\n`
}

function toolCall(count) {
  const args = JSON.stringify({ text: 'step', count, loud: true, tags: [] })
  const call = { index: 0, id: `call_${count}`, type: 'function', function: { name: 'echo', arguments: args } }
  return chunk({ role: 'assistant', tool_calls: [call] }) + chunk({}, 'tool_calls')
}

const answer = chunk({ content: 'word ' }).repeat(Number(settings.tokens)) + chunk({}, 'stop')

createServer(async (request, response) => {
  if (request.method !== 'POST') return response.writeHead(404).end()
  const { messages } = JSON.parse(Buffer.concat(await request.toArray()))
  const results = messages.filter(({ role }) => role === 'tool')
  // A refusal or a shortened result would be less work than the others do.
  if (!results.every(({ content }) => content.length === Number(settings.resultLength))) {
    return response.writeHead(400).end(`Wrong tool result: ${results.at(-1).content.slice(0, 200)}`)
  }
  response.writeHead(200, { 'content-type': 'text/event-stream' })
  response.end(`${results.length < Number(settings.steps) ? toolCall(results.length) : answer}data: [DONE]\n\n`)
}).listen(address)
