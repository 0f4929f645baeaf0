// Both directions against the official Python SDK 1.x. MCP_PYTHON names a Python that has the package `mcp`.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { open, textOf } from '../../client/support.ts'
import { everyTransportAndEra } from '../../support/links.ts'
import { freePort, ROOT, run, start, until } from '../../support/processes.ts'

function python(file, ...args) {
  assert.ok(process.env.MCP_PYTHON, 'Set MCP_PYTHON to a Python that has the package "mcp"')
  return { command: process.env.MCP_PYTHON, args: [join(ROOT, 'test/suites/python', file), ...args] }
}

for (const [mode, transport, path] of [
  ['stdio', 'stdio'],
  ['streamable-http', 'http', '/mcp'],
  ['sse', 'sse', '/sse'],
]) {
  test(`our client uses a Python server over ${transport}`, async (t) => {
    const port = await freePort()
    const program = python('server.py', mode, String(port))
    const listen = async () => {
      const server = start(t, program)
      await until(() => server.stderr.includes('running on'))
      return server
    }
    const server = path && (await listen())
    const seen = []
    const client = await open(t, {
      ...(path ? { url: `http://127.0.0.1:${port}${path}` } : program),
      onElicit: () => ({ action: 'accept', content: { name: 'Ada' } }),
      onSample: () => ({ role: 'assistant', content: { type: 'text', text: 'Hello' }, model: 'fixed' }),
      onLog: ({ data }) => seen.push(data),
    })
    assert.deepEqual([client.transport, client.serverInfo.name], [transport, 'python'])
    assert.deepEqual(
      (await client.listTools()).map(({ name }) => name),
      ['add', 'interview'],
    )
    assert.deepEqual((await client.callTool('add', { a: 2, b: 3 })).structuredContent, { result: 5 })
    assert.ok((await client.callTool('add', { a: 'two' })).isError)
    const onProgress = ({ progress }) => seen.push(progress)
    assert.equal(textOf(await client.callTool('interview', {}, { onProgress })), 'Hello, Ada')
    // Over HTTP the two come on different streams, in either order.
    assert.deepEqual(seen.sort(), [1, 'asking'])
    assert.equal((await client.readResource('notes://one')).contents[0].text, 'Note one 漢🙂')
    assert.equal((await client.getPrompt('greet', { who: 'Ada' })).messages[0].content.text, 'Hello, Ada')

    if (!server) return
    server.child.kill('SIGKILL')
    await server.exited
    await listen()
    assert.equal(textOf(await client.callTool('add', { a: 1, b: 1 })), '2')
  })
}

for (const link of everyTransportAndEra) {
  if (link.era !== 'legacy' || !['stdio', 'http', 'sse'].includes(link.transport)) continue
  test(`the Python client uses our server over ${link.transport}`, async (t) => {
    const target = await link.target(t, 'test/client/fixtures/features.ts')
    const { code, stdout, stderr } = await run(t, python('client.py', JSON.stringify(target)))
    assert.equal(code, 0, stderr)
    assert.deepEqual(JSON.parse(stdout), {
      server: 'features',
      firstTool: 'echo',
      echo: '漢🙂\u2028',
      failed: true,
      asked: 'Ada',
      resource: 'Page one',
      prompt: 'Hello, Ada',
      steps: [1, 2],
    })
  })
}
