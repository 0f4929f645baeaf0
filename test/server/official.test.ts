import assert from 'node:assert/strict'
import { test } from 'node:test'
import { officialClients } from '../support/official.ts'
import { script, until } from '../support/processes.ts'
import { DEMO, serveDemo, textOf } from './wire.ts'

async function targetFor(t, transport) {
  if (transport === 'stdio') return script('test/support/serve-stdio.ts', DEMO)
  return { url: new URL(transport === 'sse' ? '/sse' : '/mcp', (await serveDemo(t)).url).href }
}

for (const official of officialClients) {
  test(official.name, async (t) => {
    const { client, link, call, watch, heard } = await official.connect(t, await targetFor(t, official.transport))
    const counts = async () => (await call('counts')).structuredContent

    await t.test('settles on the era, and lists and calls tools', async () => {
      assert.equal(client.getProtocolEra?.() ?? 'legacy', official.era)
      assert.equal(client.getInstructions(), 'Be brief.')
      assert.equal((await client.listTools()).tools.find((tool) => tool.name === 'echo').description, 'Says it back.')
      assert.equal(textOf(await call('echo', { text: '漢🙂\u2028' })), '漢🙂\u2028')
      assert.deepEqual((await call('add', { a: 2 })).structuredContent, { sum: 3 })
      assert.equal(textOf(await call('list')), '[1,2]')
    })

    await t.test('tells a failing tool, a bad argument and an unknown tool apart', async () => {
      assert.equal(textOf(await call('fail')), 'The disk is full.')
      const bad = await call('echo', { text: 5 })
      assert.equal(bad.isError, true)
      assert.match(textOf(bad), /text.*string/)
      await assert.rejects(call('constructor'), { code: -32602 })
    })

    await t.test('reads resources and prompts, and completes', async () => {
      const uris = (await client.listResources()).resources.map((resource) => resource.uri)
      assert.deepEqual(uris, ['notes://today', 'notes://day/monday'])
      assert.equal((await client.readResource({ uri: 'notes://today' })).contents[0].text, 'Buy milk.')
      assert.equal(atob((await client.readResource({ uri: 'notes://day/a%20b' })).contents[0].blob), 'a b')
      await assert.rejects(client.readResource({ uri: 'notes://day/never' }), /not found/)
      assert.equal(
        (await client.getPrompt({ name: 'greet', arguments: { who: 'Ada' } })).messages[0].content.text,
        'Greet Ada.',
      )
      await assert.rejects(client.getPrompt({ name: 'greet' }), /needs the argument "who"/)
      const ref = { type: 'ref/resource', uri: 'notes://day/{day}' }
      const { completion } = await client.complete({ ref, argument: { name: 'day', value: 'T' } })
      assert.deepEqual(completion.values, ['tuesday', 'thursday'])
    })

    await t.test('runs a handler with two questions once, also when the last retry is sent twice', async () => {
      const sent = []
      const send = link.send.bind(link)
      link.send = (message, options) => sent.push(message) && send(message, options)
      assert.equal(textOf(await call('interview')), '1: Ada and Grace')
      link.send = send
      if (official.era === 'modern') {
        assert.equal(sent.length, 3)
        assert.equal(textOf(await client.request({ method: 'tools/call', params: sent[2].params })), '1: Ada and Grace')
      }
      assert.equal((await counts()).runs, 1)
    })

    await t.test('answers a form, a sample and roots together, and a URL', async () => {
      assert.equal(textOf(await call('together')), 'Ada, Hi, file:///project')
      assert.equal(textOf(await call('visit')), 'accept')
    })

    await t.test('runs the effect of a replayed handler once, and throws nothing into it', async () => {
      assert.equal(textOf(await call('interview_replay')), '2: Ada and Grace')
      const { runs, effects, catches } = await counts()
      assert.deepEqual({ runs, effects, catches }, { runs: official.era === 'modern' ? 4 : 2, effects: 2, catches: 0 })
    })

    await t.test('waits for a task tool when it takes no tasks', async () => {
      assert.equal(textOf(await call('interview_task')), '3: Ada and Grace')
    })

    await t.test('hears progress, and cancels', async () => {
      const stop = new AbortController()
      await assert.rejects(call('hang', {}, { signal: stop.signal, onprogress: () => stop.abort() }))
      await until(async () => (await counts()).aborted === 1)
    })

    await t.test('hears of a changed resource and a changed list', async () => {
      await watch('notes://today')
      await until(async () => (await call('touch')) && heard.includes('notifications/resources/updated'))
      await call('grow', { name: 'sprout' })
      await until(() => heard.includes('notifications/tools/list_changed'))
      assert.equal(textOf(await call('sprout')), 'new')
    })
  })
}
