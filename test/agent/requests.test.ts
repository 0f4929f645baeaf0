// What is sent to an endpoint, and how that adapts to its refusals.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createModel } from 'ferrule/agent'
import { DONE, delta } from '../support/model.ts'
import { assertWellFormed, call, drain, startModel, textOf, user, WEATHER } from './support.ts'

const IMAGE = { data: 'aW1n', mimeType: 'image/png' }
const refuse = (message, more = {}, status = 400) => ({ status, body: { error: { message, ...more } } })
const result = (callId, more = {}) => ({
  role: 'tool',
  callId,
  name: 'get_weather',
  status: 'ok',
  text: 'Sunny',
  ...more,
})
const FOREIGN = [
  user('Hi'),
  { role: 'assistant', text: '', calls: [{ id: 'x', ...call('get_weather') }] },
  result('x', { images: [IMAGE] }),
]

/** Has the model reply with `turn`, answers its calls, and returns the request that follows. */
async function secondRequest(t, turn, options = {}) {
  const { endpoint, take } = await startModel(t, [turn, 'Done.'], options)
  const { message } = await take()
  const stored = JSON.parse(JSON.stringify(message))
  const messages = [user('Hi'), stored, ...(message.calls ?? []).map(({ id }) => result(id)).reverse()]
  await take({ messages })
  return { ...endpoint.requests[1], history: messages }
}

async function parametersOf(t, inputSchema, options = {}) {
  const { endpoint, take } = await startModel(t, ['Hi.'], options)
  await take({ tools: [{ name: 'f', inputSchema }] })
  return endpoint.requests[0].tools[0].function.parameters
}

test('the request is the smallest that works, and the rest is opt-in', async (t) => {
  const plain = await startModel(t, ['Hi.'])
  await plain.take({ tools: [] })
  assert.deepEqual(plain.endpoint.requests[0], {
    model: 'scripted',
    messages: [{ role: 'user', content: 'Hi' }],
    stream: true,
    stream_options: { include_usage: true },
  })
  assert.equal(plain.endpoint.headers[0].authorization, undefined)

  const { endpoint, take } = await startModel(t, ['Hi.'], {
    apiKey: 'k\n',
    body: { top_p: 1 },
    headers: { 'X-Team': 'a' },
  })
  await take()
  assert.equal(Object.keys(endpoint.requests[0]).sort().join(), 'messages,model,stream,stream_options,tools,top_p')
  assert.deepEqual([endpoint.headers[0].authorization, endpoint.headers[0]['x-team']], ['Bearer k', 'a'])
})

test('base URLs are taken as people paste them', async () => {
  async function sent(baseUrl, api?) {
    let seen
    const fetch = async (url, { headers }) => {
      seen = { url, headers }
      return new Response('{}', { status: 400 })
    }
    await assert.rejects(drain(createModel({ baseUrl, api, model: 'm', apiKey: 'k', fetch }).stream({ messages: [] })))
    return seen
  }
  for (const [given, expected, api] of [
    ['http://h:1', 'http://h:1/v1/chat/completions'],
    [' http://h//v1// ', 'http://h/v1/chat/completions'],
    ['http://h/api/paas/v4/chat/completions/', 'http://h/api/paas/v4/chat/completions'],
    ['https://api.deepseek.com', 'https://api.deepseek.com/chat/completions'],
    ['http://h/v1/responses', 'http://h/v1/responses'],
    ['http://h/v1/chat/completions', 'http://h/v1/responses', 'responses'],
    ['http://h/v1', 'http://h/api/chat', 'ollama'],
    ['http://h/x/api/chat', 'http://h/x/api/chat'],
  ]) {
    assert.equal((await sent(given, api)).url, expected)
  }
  const azure = await sent('http://h/openai/deployments/d?api-version=2024')
  assert.deepEqual(
    [azure.url, azure.headers['api-key']],
    ['http://h/openai/deployments/d/chat/completions?api-version=2024', 'k'],
  )
  assert.throws(() => createModel({ baseUrl: 'localhost:11434', model: 'm' }), /must start with http/)
})

test('names that providers refuse are mapped there and back, and stay apart', async (t) => {
  const names = ['a.b', 'a b', 'a_b', '1st', 'x'.repeat(100), `${'x'.repeat(100)}y`]
  const { endpoint, take } = await startModel(t, ({ tools }) => ({
    calls: tools.map((tool) => call(tool.function.name)),
  }))
  const tools = names.map((name) => ({ ...WEATHER, name }))
  const { message } = await take({ tools })
  assert.deepEqual(
    message.calls.map(({ name }) => name),
    names,
  )
  await take({ tools, messages: [user('Hi'), message] })
  const [sent, replayed] = [endpoint.requests[0].tools, endpoint.requests[1].messages[1].tool_calls].map((list) =>
    list.map((each) => each.function.name),
  )
  for (const name of sent) assert.match(name, /^[A-Za-z][A-Za-z0-9_-]{0,63}$/)
  assert.deepEqual(replayed, sent)
})

test('schemas are put in the form that the most endpoints take, and the original is left alone', async (t) => {
  assert.deepEqual(await parametersOf(t, { type: 'object' }), { type: 'object', properties: {} })
  const schema = {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    $defs: { id: { type: 'integer' } },
    allOf: [{ properties: { list: { type: 'array' }, $schema: true } }],
    oneOf: [
      { properties: { kind: { const: 'a' }, id: { $ref: '#/$defs/id' } }, required: ['kind', 'id'] },
      {
        properties: { kind: { const: 'b' }, const: { type: 'string', anyOf: [{ minLength: 1 }] } },
        required: ['kind'],
      },
    ],
  }
  const before = structuredClone(schema)
  assert.deepEqual(await parametersOf(t, schema), {
    type: 'object',
    properties: {
      list: { type: 'array', items: {} },
      $schema: {},
      kind: { anyOf: ['a', 'b'].map((value) => ({ enum: [value], type: 'string' })) },
      id: { type: 'integer' },
      const: { anyOf: [{ type: 'string', minLength: 1 }] },
    },
    required: ['kind'],
  })
  assert.deepEqual(schema, before)
})

test('Ollama, which drops limits, gets them in words', async (t) => {
  const schema = {
    type: 'object',
    properties: { n: { type: 'integer', description: 'Rows.', maximum: 9, default: 3 } },
  }
  const { properties } = await parametersOf(t, schema, { api: 'ollama' })
  assert.equal(properties.n.description, 'Rows. (default: 3, maximum: 9)')
})

const FUSSY = { type: 'object', additionalProperties: false, properties: { pattern: { pattern: 'a+' } } }
const PLAIN = { type: 'object', properties: { pattern: { type: 'string', description: '(pattern: "a+")' } } }
const hasPlainSchema = ({ tools }) => assert.deepEqual(tools[0].function.parameters, PLAIN)

const REFUSALS = [
  [refuse('Extra inputs are not permitted: stream_options', {}, 422), (body) => assert.ok(!body.stream_options)],
  [
    refuse("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    (body) => assert.deepEqual([body.max_tokens, body.max_completion_tokens], [undefined, 99]),
  ],
  [refuse("Unsupported value: 'temperature' does not support 0"), (body) => assert.ok(!('temperature' in body))],
  [refuse('Unknown name "additionalProperties" at \'tools[0].function_declarations[0].parameters\''), hasPlainSchema],
  [refuse('tools.function.parameters is not a valid moonshot flavored json schema'), hasPlainSchema],
  [refuse('Failed to initialize samplers: failed to parse grammar'), hasPlainSchema],
  [
    refuse('The `reasoning_content` in the thinking mode must be passed back to the API.'),
    (body) => assert.equal(body.messages[1].reasoning_content, ''),
  ],
  [refuse("Invalid 'content': must be a string"), (body) => assert.equal(body.messages[1].content, '')],
  [
    refuse("Unexpected role 'user' after role 'tool'"),
    (body) => assert.equal(body.messages.map(({ role }) => role).join(), 'user,assistant,tool,assistant,user'),
  ],
  [
    refuse('image input is not supported', {}, 500),
    (body) => assert.match(body.messages[3].content, /Images left out/),
  ],
] as const

for (const [refusal, check] of REFUSALS) {
  test(`adjusts once, and remembers, after: ${refusal.body.error.message}`, async (t) => {
    const { endpoint, take } = await startModel(t, [refusal, 'One.', 'Two.'], { maxTokens: 99 })
    const request = { messages: FOREIGN, temperature: 0, tools: [{ name: 'f', inputSchema: FUSSY }] }
    assert.equal((await take(request)).message.text, 'One.')
    await take(request)
    assert.throws(() => check(endpoint.requests[0]))
    check(endpoint.requests[1])
    assert.deepEqual(endpoint.requests[2], endpoint.requests[1])
  })
}

test('an adjustment that does not help is neither repeated nor kept', async (t) => {
  const refusal = refuse('failed to parse grammar')
  const { endpoint, take } = await startModel(t, [refusal, refusal, 'Hi.'])
  const request = { tools: [{ name: 'f', inputSchema: FUSSY }] }
  await assert.rejects(take(request), /fewer tools/)
  await take(request)
  assert.deepEqual(endpoint.requests[2], endpoint.requests[0])
})

test("a gateway's error page changes nothing about the request", async (t) => {
  const page = { status: 502, headers: { 'retry-after': '0' }, body: '<meta content="image/png">' }
  const { endpoint, take } = await startModel(t, [page, 'Hi.'])
  await take({ messages: FOREIGN })
  assert.deepEqual(endpoint.requests[1], endpoint.requests[0])
})

const NO_TOOLS_HERE = refuse('Function tools with reasoning_effort are not supported. Please use /v1/responses.', {
  param: 'reasoning_effort',
})

test('a model that takes tools only on Responses is moved there', async (t) => {
  const { endpoint, take } = await startModel(t, [NO_TOOLS_HERE, 'One.', 'Two.'])
  assert.match(textOf((await take()).events, 'notice'), /Responses/)
  await take()
  assert.deepEqual(endpoint.paths, ['/v1/chat/completions', '/v1/responses', '/v1/responses'])
})

test('held to Chat Completions, it goes without reasoning, or says what it needs', async (t) => {
  const willing = await startModel(t, [NO_TOOLS_HERE, 'Hi.'], { api: 'chat' })
  assert.match(textOf((await willing.take()).events, 'notice'), /Reasoning is off/)
  assert.deepEqual(
    [willing.endpoint.requests[1].reasoning_effort, willing.endpoint.requests[1].tools.length],
    ['none', 1],
  )
  const stubborn = await startModel(t, () => NO_TOOLS_HERE, { api: 'chat' })
  await assert.rejects(stubborn.take(), /--api responses/)
  assert.equal(stubborn.endpoint.requests.length, 2)
})

const SIGNATURE = { google: { thought_signature: 'sig' } }
const wireCall = (index, id) => ({ index, id, function: { name: 'get_weather', arguments: '{}' } })
const SIGNED = {
  frames: [
    delta({ reasoning_content: '', extra_content: { note: 1 } }),
    delta({ reasoning_details: [{ type: 'reasoning.text', index: 0, text: 'a', signature: null }] }),
    delta({ reasoning_details: [{ type: 'reasoning.text', index: 0, text: 'b' }] }),
    delta({ reasoning_details: [{ type: 'reasoning.text', index: 0, signature: 'S' }] }),
    delta({ reasoning_details: ['1', '2'].map((data) => ({ type: 'reasoning.encrypted', index: 0, data })) }),
    delta({ tool_calls: [wireCall(0, 'functions.get_weather:0')] }),
    delta({ tool_calls: [{ extra_content: SIGNATURE }] }),
    delta({ tool_calls: [wireCall(1, 'functions.get_weather:1')] }, 'stop'),
    DONE,
  ],
}

test('reasoning, signatures and ids go back as they came, with results in the order of the calls', async (t) => {
  const request = await secondRequest(t, SIGNED)
  const called = { type: 'function', function: { name: 'get_weather', arguments: '{}' } }
  assert.deepEqual(request.messages[1], {
    role: 'assistant',
    content: null,
    reasoning_content: '',
    extra_content: { note: 1 },
    reasoning_details: [
      { type: 'reasoning.text', index: 0, text: 'ab', signature: 'S' },
      ...['1', '2'].map((data) => ({ type: 'reasoning.encrypted', index: 0, data })),
    ],
    tool_calls: [
      { id: 'functions.get_weather:0', ...called, extra_content: SIGNATURE },
      { id: 'functions.get_weather:1', ...called },
    ],
  })
  assertWellFormed(assert, request)
})

test('another endpoint gets none of that, and ids that every endpoint takes', async (t) => {
  const { history } = await secondRequest(t, SIGNED)
  const { endpoint, take } = await startModel(t, ['Hi.'])
  await take({ messages: history })
  const [request] = endpoint.requests
  assert.deepEqual(Object.keys(request.messages[1]), ['role', 'content', 'tool_calls'])
  assert.doesNotMatch(JSON.stringify(request), /sig/)
  for (const { id } of request.messages[1].tool_calls) assert.match(id, /^[a-z0-9]{9}$/)
  assertWellFormed(assert, request)
})

test('think tags go back in the text', async (t) => {
  const { messages } = await secondRequest(t, '<think>hm</think>\nYes.')
  assert.deepEqual(messages[1], { role: 'assistant', content: '<think>hm</think>\nYes.' })
})

test('images follow the results in a user turn, in each format', async (t) => {
  const url = 'data:image/png;base64,aW1n'
  const images = {
    chat: (body) => assert.deepEqual(body.messages[3].content[1], { type: 'image_url', image_url: { url } }),
    responses: (body) => assert.equal(body.input[3].content[1].image_url, url),
    ollama: (body) => assert.deepEqual(body.messages[3].images, ['aW1n']),
  }
  for (const [api, check] of Object.entries(images)) {
    const { endpoint, take } = await startModel(t, ['Hi.'], { api })
    await take({ messages: FOREIGN })
    check(endpoint.requests[0])
    assert.equal(JSON.stringify(endpoint.requests[0]).split('aW1n').length, 2)
  }
})

const THOUGHTFUL = { reasoning: 'Hm.', calls: [{ id: 'c1', ...call('get_weather', { city: 'Oslo' }) }] }

test('Responses: nothing is stored, tools are not strict, and encrypted reasoning goes back', async (t) => {
  const request = await secondRequest(t, THOUGHTFUL, { api: 'responses' })
  assert.deepEqual(
    [request.store, request.include, request.tools[0].strict],
    [false, ['reasoning.encrypted_content'], false],
  )
  assert.deepEqual(request.input.slice(1), [
    { type: 'reasoning', id: 'rs_1', summary: [{ type: 'summary_text', text: 'Hm.' }], encrypted_content: 'sealed' },
    { type: 'function_call', id: 'fc_c1', call_id: 'c1', name: 'get_weather', arguments: '{"city":"Oslo"}' },
    { type: 'function_call_output', call_id: 'c1', output: 'Sunny' },
  ])
})

test('Ollama: the window is set, dropping is forbidden, and arguments go back as objects', async (t) => {
  const request = await secondRequest(t, THOUGHTFUL, { api: 'ollama', body: { options: { seed: 1 } } })
  assert.deepEqual([request.truncate, request.shift, request.think], [false, false, undefined])
  assert.deepEqual(request.options, { num_ctx: 32768, seed: 1 })
  assert.deepEqual(request.messages.slice(1), [
    {
      role: 'assistant',
      content: '',
      thinking: 'Hm.',
      tool_calls: [{ id: 'c1', function: { name: 'get_weather', arguments: { city: 'Oslo' } } }],
    },
    { role: 'tool', tool_name: 'get_weather', tool_call_id: 'c1', content: 'Sunny' },
  ])
})
