import assert from 'node:assert/strict'
import { test } from 'node:test'
import { estimateTokens, ToolIndex } from 'ferrule/hub'

const tool = (name, description, inputSchema = {}) => ({ name, description, inputSchema })
const index = new ToolIndex([
  tool('createDirectory', 'Creates a directory.'),
  tool('read_file', 'Reads a file.'),
  tool('read_file_lines', 'Reads a file. Read a file by lines, to read a file that is long.'),
  tool('getHTTPHeaders'),
  tool('translate', 'Translation between languages.'),
  tool('ship', 'Dispatches a parcel.', {
    properties: { to: { properties: { postcode: { description: 'Of the recipient.' } } }, by: { enum: ['zeppelin'] } },
    examples: [{ note: 'fragile' }],
  }),
  tool('tianqi', '查询指定城市的天气预报'),
  tool('gupiao', '获取股票的实时行情'),
  tool('menu', 'Le café du jour'),
])

for (const [what, query, name] of [
  ['the parts of a name', 'http header', 'getHTTPHeaders'],
  ['an exact name', 'read_file', 'read_file'],
  ['another form of a word', 'translating', 'translate'],
  ['a misspelling', 'dispach parcell', 'ship'],
  ['synonyms', 'make a folder', 'createDirectory'],
  ['a nested parameter', 'postcode', 'ship'],
  ["a parameter's description", 'recipient', 'ship'],
  ['a choice', 'zeppelin', 'ship'],
  ['an example', 'fragile', 'ship'],
  ['Chinese', '看看今天的行情', 'gupiao'],
  ['Chinese for an English tool', '新建文件夹', 'createDirectory'],
  ['English for a Chinese tool', 'weather forecast', 'tianqi'],
  ['other accents and widths', 'ＣＡＦＥ', 'menu'],
]) {
  test(`a tool is found by ${what}`, () => assert.equal(index.search(query, 3)[0]?.name, name))
}

test('there are at most `limit` results, and none for a query that matches nothing', () => {
  assert.deepEqual(
    [0, 1, Infinity].map((limit) => index.search('reading', limit).length),
    [0, 1, 2],
  )
  for (const query of ['', 'the of', 'qqqq', '__proto__', '!'.repeat(1e6)]) assert.deepEqual(index.search(query), [])
  assert.deepEqual(new ToolIndex([]).search('file'), [])
})

test('equal tools keep their order, and an endless schema is read only in part', () => {
  const endless = { properties: {} }
  endless.properties.again = endless
  const tools = Array.from({ length: 200 }, (_, at) => tool(`t${at}`, 'Same thing.', endless))
  assert.deepEqual(new ToolIndex(tools).search('same', 3), tools.slice(0, 3))
})

test('the token estimate counts Chinese by the character, and other values as JSON', () => {
  assert.deepEqual(['12345678', '天气预报', { a: 1 }, undefined].map(estimateTokens), [2, 4, 2, 0])
})
