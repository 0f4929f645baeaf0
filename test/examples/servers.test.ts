import assert from 'node:assert/strict'
import { test } from 'node:test'
import { officialClients } from '../support/official.ts'
import { freePort, script, start, until } from '../support/processes.ts'

async function useNotes(t, official, target, title) {
  const { client, call } = await official.connect(t, target)
  await call('save_note', { title, text: 'first' })
  assert.equal((await call('save_note', { title, text: 'second' })).content[0].text, `Saved "${title}".`)
  const { uri } = (await client.listResources()).resources.find((resource) => resource.name === title)
  assert.equal((await client.readResource({ uri })).contents[0].text, 'second')
  assert.match((await client.getPrompt({ name: 'summarize', arguments: { title } })).messages[0].content.text, /second/)
  await client.close()
}

test('examples/stdio-server.ts', async (t) => {
  const official = officialClients.find(({ transport, era }) => transport === 'stdio' && era === 'modern')
  await useNotes(t, official, script('examples/stdio-server.ts'), 'to do')
})

for (const [file, ssePath] of [
  ['http-server', '/sse'],
  ['express', '/mcp/sse'],
  ['fastify', '/mcp/sse'],
  ['hono', '/mcp/sse'],
]) {
  test(`examples/${file}.ts serves every HTTP form`, async (t) => {
    const server = start(t, script(`examples/${file}.ts`), { env: { PORT: String(await freePort()) } })
    const [url] = await until(() => /http:\S+/.exec(server.stdout))
    for (const official of officialClients.filter(({ transport }) => transport !== 'stdio')) {
      await useNotes(t, official, { url: new URL(official.transport === 'sse' ? ssePath : '/mcp', url) }, official.name)
    }
    assert.equal(server.stderr, '')
  })
}
