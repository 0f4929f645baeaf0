import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fieldsOf } from '../../src/gateway/page/fields.ts'

const only = (property, rest = {}) => fieldsOf({ type: 'object', properties: { value: property }, ...rest })[0]

test('each kind of property gets a fitting control, and anything else is edited as JSON', () => {
  for (const [property, kind] of [
    [{ type: 'string' }, 'text'],
    [{ type: ['integer', 'null'] }, 'number'],
    [{ anyOf: [{ type: 'boolean' }, { type: 'null' }] }, 'boolean'],
    [{ type: 'array', items: { enum: ['a'] } }, 'choices'],
    [{ type: 'object', properties: { a: {} } }, 'group'],
    [{ type: 'array', items: { type: 'string' } }, 'json'],
    [{ type: ['string', 'number'] }, 'json'],
    [{ type: 'object' }, 'json'],
    [{ $ref: '#/$defs/missing' }, 'json'],
    [true, 'json'],
    [null, 'json'],
  ]) {
    assert.equal(only(property).kind, kind, JSON.stringify(property))
  }
})

test('choices keep their values and show their titles', () => {
  const expected = [{ value: 1, label: 'One' }]
  assert.deepEqual(only({ enum: [1], enumNames: ['One'] }).choices, expected)
  assert.deepEqual(only({ oneOf: [{ const: 1, title: 'One' }] }).choices, expected)
  assert.deepEqual(only({ type: 'array', items: { anyOf: [{ const: 1, title: 'One' }] } }).choices, expected)
})

test('a schema that refers to itself ends in a JSON field', () => {
  const node = { type: 'object', properties: { next: { $ref: '#/$defs/node' } } }
  const field = only({ $ref: '#/$defs/node' }, { $defs: { node }, required: ['value'] })
  assert.equal(field.required, true)
  assert.equal(field.fields[0].fields[0].kind, 'json')
})
