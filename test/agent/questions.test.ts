import assert from 'node:assert/strict'
import { test } from 'node:test'
import { everyTransportAndEra } from '../support/links.ts'
import askingServer from './asking-server.ts'
import { call, calling, startAgent, WEATHER } from './support.ts'

const GREET = call('ask__greet')
const RHYME = call('ask__rhyme')
const accept = (name) => () => ({ action: 'accept', content: { name } })

for (const link of everyTransportAndEra) {
  test(`${link.name}: instructions reach the model, questions the user, and sampling the model after approval`, async (t) => {
    const servers = [{ name: 'ask', era: link.era, ...(await link.target(t, 'test/agent/asking-server.ts')) }]
    const script = [calling(GREET, RHYME), 'hat', 'Done.']
    const { run, endpoint, hub } = await startAgent(t, script, { servers, allow: ['ask__*'] })
    const asked = []
    const onApproval = (request) => asked.push(request) && 'once'
    const { results, usage } = await run('A secret task', { onApproval, onElicit: accept('Ada') })
    await hub.close()

    assert.match(endpoint.requests[0].messages[0].content, /Always greet first/)
    assert.equal(results[0].text, 'accept Ada')
    assert.deepEqual(
      asked.map(({ kind, preview }) => [kind, preview.text]),
      [['sampling', 'system: Be brief.\nuser: Rhyme with cat']],
    )
    const { messages, tools, max_tokens } = endpoint.requests[1]
    assert.deepEqual(
      [messages.map(({ content }) => content), tools, max_tokens],
      [['Be brief.', 'Rhyme with cat'], undefined, 50],
    )
    assert.deepEqual(JSON.parse(results[1].text).content, { type: 'text', text: 'hat' })
    assert.equal(usage.inputTokens, 3000)
  })
}

test('with nobody to ask, a form is declined and the model is not lent out', async (t) => {
  const servers = [{ name: 'ask', server: askingServer() }]
  const { run, endpoint } = await startAgent(t, [calling(GREET, RHYME), 'Done.'], { servers, allow: ['ask__*'] })
  const { results } = await run()
  assert.match(results[0].text, /^decline/)
  assert.match(results[1].text, /Sampling was denied/)
  assert.equal(endpoint.requests.length, 2)
})

test('a server that is allowed by name may sample, with stop sequences or tools', async (t) => {
  const calls = [call('ask__rhyme', { stopSequences: [','] }), call('ask__rhyme', { tools: [WEATHER] })]
  const script = [{ calls }, 'hat, mat', calling(call('get_weather', { city: 'Oslo' })), 'Done.']
  const { run } = await startAgent(t, script, { servers: [{ name: 'ask', server: askingServer() }], allow: ['ask'] })
  const [stopped, using] = (await run()).results.map(({ text }) => JSON.parse(text))
  assert.deepEqual([stopped.content.text, stopped.stopReason], ['hat', 'stopSequence'])
  assert.deepEqual([using.content[0].input, using.stopReason], [{ city: 'Oslo' }, 'toolUse'])
})

for (const era of ['legacy', 'modern']) {
  test(`${era}: each of several conversations gets its own questions`, async (t) => {
    const script = ({ messages }) => (messages.at(-1).role === 'user' ? calling(GREET) : messages.at(-1).content)
    const { agent } = await startAgent(t, script, {
      servers: [{ name: 'ask', server: askingServer(), era }],
      allow: ['ask'],
    })
    const names = ['Ada', 'Bo', 'Cy', 'Di']
    const runs = await Promise.all(names.map((name) => agent.ask('Go.', { onElicit: accept(name) as any })))
    assert.deepEqual(
      runs.map(({ answer }) => answer),
      names.map((name) => `accept ${name}`),
    )
  })
}
