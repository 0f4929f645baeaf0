// Our client against the reference servers, and against the official SDK 2.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { freePort, ROOT, run, script, start, tempDir, until } from '../support/processes.ts'
import { open, textOf } from './support.ts'

const fixture = (name) => join(ROOT, 'test/client/fixtures', name)
const reference = (name, ...args) => ({
  command: process.execPath,
  args: [join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
})

async function listenEverything(t, transport, port) {
  const env = { PORT: port, NODE_OPTIONS: `--import ${pathToFileURL(fixture('loopback.mjs'))}` }
  const server = start(t, { ...reference('everything', transport), env })
  await until(() => server.stderr.includes(`port ${port}`))
  return server
}

for (const [mode, transport, path] of [
  ['stdio', 'stdio'],
  ['streamableHttp', 'http', '/mcp'],
  ['sse', 'sse', '/sse'],
]) {
  test(`server-everything over ${transport}`, async (t) => {
    const port = await freePort()
    const server = path && (await listenEverything(t, mode, port))
    const logs = []
    const client = await open(t, {
      ...(path ? { url: `http://127.0.0.1:${port}${path}` } : reference('everything', mode)),
      onElicit: () => ({ action: 'accept', content: { name: 'Ada' } }),
      onSample: () => ({ role: 'assistant', content: { type: 'text', text: 'Sampled' }, model: 'fixed' }),
      onRoots: () => [{ uri: 'file:///project' }],
      onLog: (message) => logs.push(message),
    })
    const call = async (name, args = {}, options = {}) => textOf(await client.callTool(name, args, options))
    assert.deepEqual([client.transport, client.revision], [transport, '2025-11-25'])
    assert.ok((await client.listTools()).length > 10)
    assert.match(await call('get-sum', { a: 2, b: 3 }), /is 5/)
    assert.ok((await client.callTool('get-structured-content', { location: 'Chicago' })).structuredContent.humidity)
    assert.match(await call('trigger-elicitation-request'), /Ada/)
    assert.match(await call('trigger-sampling-request', { prompt: 'Hi' }), /Sampled/)
    assert.match(await call('get-roots-list'), /file:\/\/\/project/)
    const steps = []
    const onProgress = ({ progress }) => steps.push(progress)
    await call('trigger-long-running-operation', { duration: 0.1, steps: 2 }, { onProgress })
    assert.deepEqual(steps, [1, 2])

    const [{ uri }] = await client.listResources()
    assert.equal((await client.readResource(uri)).contents[0].uri, uri)
    assert.ok((await client.listResourceTemplates()).length)
    assert.ok((await client.listPrompts()).length)
    assert.match((await client.getPrompt('args-prompt', { city: 'Oslo' })).messages[0].content.text, /Oslo/)
    const ref = { type: 'ref/prompt', name: 'completable-prompt' }
    const { completion } = await client.complete({ ref, argument: { name: 'department', value: 'E' } })
    assert.deepEqual(completion.values, ['Engineering'])
    const updates = []
    await client.subscribe(uri, (changed) => updates.push(changed))
    await call('toggle-subscriber-updates')
    await until(() => updates.length && logs.length)
    await call('toggle-subscriber-updates')
    assert.deepEqual(client.diagnostics, [])

    if (!server) return
    server.child.kill('SIGKILL')
    await server.exited
    await listenEverything(t, mode, port)
    assert.match(await call('echo', { message: 'after a restart' }), /after a restart/)
  })
}

test('server-filesystem', async (t) => {
  const root = tempDir(t)
  writeFileSync(join(root, 'a.txt'), 'héllo')
  const client = await open(t, reference('filesystem', root))
  await client.listTools()
  assert.equal(textOf(await client.callTool('read_text_file', { path: join(root, 'a.txt') })), 'héllo')
  assert.ok((await client.callTool('read_text_file', { path: join(root, 'missing') })).isError)
  assert.deepEqual(client.diagnostics, [])
})

test('server-memory', async (t) => {
  const client = await open(t, { ...reference('memory'), env: { MEMORY_FILE_PATH: join(tempDir(t), 'graph.jsonl') } })
  await client.listTools()
  const entities = [{ name: 'Ada', entityType: 'person', observations: ['writes programs'] }]
  await client.callTool('create_entities', { entities })
  assert.deepEqual((await client.callTool('read_graph')).structuredContent.entities, entities)
  assert.deepEqual(client.diagnostics, [])
})

for (const transport of ['stdio', 'http']) {
  test(`a modern server on the official SDK over ${transport}`, async (t) => {
    const program = { command: process.execPath, args: [fixture('official.mjs'), transport] }
    const server = transport === 'http' && start(t, program)
    const changed = []
    const client = await open(t, {
      // On stdio the era is pinned, since a loaded machine can delay the start beyond the probe's patience.
      ...(server ? { url: await until(() => server.stdout.trim()) } : { ...program, era: 'modern' }),
      onElicit: () => ({ action: 'accept', content: { sure: true } }),
      onListChanged: (kind) => changed.push(kind),
    })
    assert.deepEqual([client.revision, client.serverInfo.name], ['2026-07-28', 'official'])
    assert.equal((await client.listTools()).length, 3)
    assert.deepEqual((await client.callTool('add', { a: 2, b: 3 })).structuredContent, { sum: 5 })
    assert.equal(textOf(await client.callTool('confirm')), 'sure: true')
    assert.equal((await client.readResource('notes://first')).contents[0].text, 'A note')
    await client.callTool('announce')
    await until(() => changed.includes('tools'))
    assert.deepEqual(client.diagnostics, [])
  })
}

test('a server on the official SDK works however slowly it starts', async (t) => {
  for (const delay of [0, 1200]) {
    const wait = `data:text/javascript,await new Promise((resolve) => setTimeout(resolve, ${delay}))`
    const client = await open(t, { command: process.execPath, args: ['--import', wait, fixture('official.mjs')] })
    assert.deepEqual((await client.callTool('add', { a: 2, b: 3 })).structuredContent, { sum: 5 })
  }
})

test('examples/client.ts', async (t) => {
  const { command, args } = reference('everything')
  const { code, stdout, stderr } = await run(
    t,
    script('examples/client.ts', 'get-sum', '{"a":2,"b":3}', command, ...args),
  )
  assert.equal(code, 0, stderr)
  assert.match(stdout, /revision 2025-11-25 over stdio.*get-sum.*The sum of 2 and 3 is 5/s)
})
