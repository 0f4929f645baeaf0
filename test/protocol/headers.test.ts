import assert from 'node:assert/strict'
import { test } from 'node:test'
import { checkHeader, checkParamHeaders, encodeHeaderValue, headerParams, paramHeaders } from 'ferrule/protocol'
import { random } from '../support/random.ts'

const mismatch = { code: -32020 }
const marked = (name, type = 'string') => ({ type, 'x-mcp-header': name })

test('a value is encoded only when a header cannot hold it, or when it looks encoded', () => {
  assert.equal(encodeHeaderValue('file:///a b'), 'file:///a b')
  for (const value of ['x://测试', ' padded', 'a\r\nb', '=?base64?YQ==?=']) {
    assert.equal(encodeHeaderValue(value), `=?base64?${Buffer.from(value).toString('base64')}?=`)
  }
})

test('a header that is missing, extra, repeated, malformed or different is a mismatch', () => {
  for (const [text, value] of [
    [undefined, 'a'],
    ['a', undefined],
    [['a', 'a'], 'a'],
    ['A', 'a'],
    ['é', 'é'],
    ['=?base64?YQ?=', 'a'],
    ['=?base64?Y Q==?=', 'a'],
    ['0x10', 16],
  ] as any) {
    assert.throws(() => checkHeader('Mcp-Name', text, value), mismatch, String(text))
  }
  assert.throws(() => checkHeader('Mcp-Name', undefined, 'add'), /is missing; send "Mcp-Name: add"/)
  checkHeader('Mcp-Param-N', '16.0', 16)
})

test('marked parameters are mirrored, nested ones too, and absent or null ones are not', () => {
  const params = headerParams({
    properties: {
      region: marked('Region'),
      page: { properties: { n: marked('N', 'integer') } },
      constructor: marked('C'),
    },
  })
  const args = { region: null, page: { n: 0 } }
  assert.deepEqual(paramHeaders(params, args), { 'Mcp-Param-N': '0' })
  checkParamHeaders(params, args, { 'mcp-param-n': '0' })
  assert.throws(() => checkParamHeaders(params, args, {}), mismatch)
  assert.throws(() => checkParamHeaders(params, args, { 'mcp-param-n': '0', 'mcp-param-region': 'eu' }), mismatch)
})

test('a mark that breaks the rules is refused', () => {
  for (const [properties, message] of [
    [{ a: marked('') }, /header name/],
    [{ a: marked('A B') }, /header name/],
    [{ a: marked('A', 'number') }, /a string, an integer or a boolean/],
    [{ a: marked('A'), b: marked('a') }, /unique/],
    [{ a: { items: marked('A') } }, /"properties" alone/],
    [{ a: { anyOf: [{ properties: { b: marked('B') } }] } }, /"properties" alone/],
  ] as any) {
    assert.throws(() => headerParams({ properties }), message)
  }
})

test('property: any text crosses HTTP and matches itself alone', () => {
  const dice = random(12)
  for (let round = 0; round < 3000; round++) {
    const value = dice.text(['a', ' ', '\t', '\n', '\0', 'é', '🙂', '=?base64?', '?=', 'YQ=='], 5)
    const text = new Headers({ name: encodeHeaderValue(value) }).get('name') as string
    checkHeader('Mcp-Name', text, value)
    assert.throws(() => checkHeader('Mcp-Name', text, `${value}a`), mismatch)
  }
})
